"""The one sentence that says where a run stands, and what put it there."""

from collections.abc import Sequence
from dataclasses import dataclass

from dashboard.pages.figures import duration
from dashboard.runs.models import Run
from dashboard.runs.timeline.wording import control_named, hold_named
from harnessweaver import ApprovalRequest, ErrorInfo, RunResult, RunStatus

_LAYERS = {
    "baseline": "the company's baseline",
    "platform": "a built-in profile",
    "app": "the app's spec",
    "task": "the task's own settings",
}
_VERBS = {
    RunStatus.BLOCKED: "Blocked",
    RunStatus.ESCALATED: "Escalated",
    RunStatus.FAILED: "Failed",
}


@dataclass(frozen=True, slots=True)
class Story:
    sentence: str
    # The control's path in the spec, and the file and line that set it.
    source: str | None = None
    origin: str | None = None


def story_of(run: Run, result: RunResult, *, waits_for_app: bool) -> Story:
    if result.status in _VERBS and result.error is not None:
        return _stopped(_VERBS[result.status], result.error)
    if result.status.is_terminal:
        took = duration(run.ended_at and run.ended_at - run.created_at)
        joint = "in" if result.ok else "after"
        return Story(f"{result.status.capitalize()} {joint} {took}.")
    if run.hold:
        return Story(hold_named(run.hold))
    if result.status == RunStatus.AWAITING_APPROVAL:
        return Story(_waiting(result.approvals))
    if waits_for_app:
        return Story(f"This run waits for app “{run.app}”, which no running process has loaded.")
    if run.cancel_requested:
        return Story("Cancelling: it stops at its next step.")
    return Story("Running." if result.status == RunStatus.RUNNING else "Queued, and about to run.")


def _stopped(verb: str, error: ErrorInfo) -> Story:
    source, band = error.details.get("source"), error.details.get("band")
    by = f" by {control_named(str(source))}" if source and verb != "Failed" else ""
    layer = f" in {_LAYERS[band]}" if by and isinstance(band, str) and band in _LAYERS else ""
    sentence = f"{verb}{by}{layer}: {_ended(error.message or error.code)}"
    return Story(sentence, source, error.details.get("origin"))


def _waiting(requests: Sequence[ApprovalRequest]) -> str:
    if not requests:
        return "Waiting for a person."
    roles = sorted({request.approver_role or "a person" for request in requests})
    who = " and ".join(roles)
    if len(requests) > 1:
        return f"Waiting for {who} to answer {len(requests)} requests."
    (request,) = requests
    what = request.call.name if request.call else "the answer"
    if request.kind == "unknown_outcome":
        return f"Waiting for {who} to say whether {what} went through."
    return f"Waiting for {who} to approve {what}: {_ended(request.reason)}"


def _ended(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."
