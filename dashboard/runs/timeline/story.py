"""A run's headline: where it stands, what put it there, and what it has done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dashboard.core.pages.figures import duration
from dashboard.request_kinds import APPROVAL, REQUEST_KINDS
from dashboard.runs.effects import Effect
from dashboard.runs.models import Run
from dashboard.runs.timeline.effect_words import in_sentences
from dashboard.runs.timeline.wording import control_named, hold_named
from harnessweaver import ApprovalRequest, ErrorInfo, RunResult, RunStatus
from harnessweaver.contract.requests import Requirement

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
    # When the run goes on, if time is all that it waits for.
    wakes_at: datetime | None = None


def time_taken(run: Run) -> timedelta | None:
    return run.ended_at - run.created_at if run.ended_at else None


def story_of(
    run: Run,
    result: RunResult,
    *,
    waits_for_app: bool,
    requirement: Requirement | None = None,
    effects: Sequence[Effect] = (),
    name_of: Callable[[str], str] = str,
    cancelled_by: str | None = None,
) -> Story:
    """`requirement` is the control behind the open request, where the caller has read it."""
    if result.status == RunStatus.CANCELLED and cancelled_by:
        story = Story(f"Cancelled by {cancelled_by} after {duration(time_taken(run))}.")
    else:
        story = _standing(run, result, waits_for_app, requirement, name_of)
    return replace(story, sentence=f"{story.sentence} {in_sentences(effects)}".rstrip())


def _standing(
    run: Run,
    result: RunResult,
    waits_for_app: bool,
    requirement: Requirement | None,
    name_of: Callable[[str], str],
) -> Story:
    if result.status in _VERBS and result.error is not None:
        return _stopped(result.status, result.error, name_of)
    if result.status.is_terminal:
        took = duration(time_taken(run))
        joint = "in" if result.ok else "after"
        return Story(f"{result.status.capitalize()} {joint} {took}.")
    if run.hold:
        return Story(hold_named(run.hold))
    if result.status == RunStatus.AWAITING_APPROVAL:
        return _waiting(result.approvals, requirement)
    if waits_for_app:
        return Story(f"This run waits for app “{run.app}”, which no running process has loaded.")
    if run.cancel_requested:
        return Story("Cancelling: it stops at its next step.")
    return Story("Running." if result.status == RunStatus.RUNNING else "Queued, and about to run.")


def _stopped(status: RunStatus, error: ErrorInfo, name_of: Callable[[str], str]) -> Story:
    source, origin = error.details.get("source"), error.details.get("origin")
    message = _ended(error.message or error.code)
    if (approver := error.details.get("approver")) and message.startswith(f"{approver} "):
        message = name_of(approver) + message.removeprefix(approver)
    is_control = source and status != RunStatus.FAILED
    by = f" by {_control(str(source), error.details.get('band'))}" if is_control else ""
    # The control only asked for approval. It was a person who rejected the request.
    if is_control and "approver" in error.details:
        return Story(f"Held{by}, and then {message}", source, origin)
    return Story(f"{_VERBS[status]}{by}: {message}", source, origin)


def _waiting(requests: Sequence[ApprovalRequest], requirement: Requirement | None) -> Story:
    times = [each.expires_at for each in requests if each.kind == "timer" and each.expires_at]
    requests = [each for each in requests if each.kind != "timer"]
    if times and not requests:
        return Story("Sleeping.", wakes_at=min(times))
    roles = (r.approver_roles or [r.approver_role or "a person"] for r in requests)
    who = " and ".join(sorted({role for several in roles for role in several}))
    if len(requests) != 1:
        many = f"Waiting for {who} to answer {len(requests)} requests."
        return Story(many if requests else "Waiting for a person.")
    (request,) = requests
    what = f"“{request.call.name}”" if request.call else "the answer"
    kind = REQUEST_KINDS[request.kind]
    waiting = f"Waiting for {who} {kind.awaited.format(what=what)}"
    if kind is not APPROVAL:
        return Story(f"{waiting}.")
    if requirement is None:
        return Story(f"{waiting}: {_ended(request.reason)}")
    return Story(f"{waiting}, held by {_control(requirement.source, requirement.band)}.")


def _control(source: str, band: object) -> str:
    layer = _LAYERS.get(str(band))
    return f"{control_named(source)} in {layer}" if layer else control_named(source)


def _ended(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."
