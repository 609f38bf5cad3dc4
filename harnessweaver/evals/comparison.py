"""Two timelines of one run, side by side."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

from harnessweaver.contract.enums import HookPoint, RunStatus, TraceKind
from harnessweaver.contract.evals import ComparedStep, ReplayVerdict
from harnessweaver.contract.runs import RunResult, TraceEvent

_STOPPED = (RunStatus.BLOCKED, RunStatus.ESCALATED)
_VERBS = {
    "block": "blocks",
    "escalate": "escalates",
    "suspend": "asks for a person",
    "retry": "asks for a repair",
}
_ANSWERS = {"approve": "approves", "reject": "rejects", "edit": "edits"}


def decisions(result: RunResult) -> list[str]:
    """What the run did and what decided it, in words that hold no content."""
    steps: dict[tuple[object, str], None] = {}
    place = None
    for event in result.trace:
        place = event.details.get("place", place)
        # Hooks fire again after a wait, and how often depends on when people answered.
        steps.update(((place, text), None) for text in _in_words(event))
    cause = result.error.details.get("code", result.error.code) if result.error else None
    ending = f"The run is {result.status.value.replace('_', ' ')}{f' ({cause})' if cause else ''}"
    return [*(text for _, text in steps), ending]


def _in_words(event: TraceEvent) -> Iterator[str]:
    details = event.details
    if event.kind == TraceKind.FAILURE:
        yield f"{event.source} fails ({event.code})"
    elif event.kind == TraceKind.OUTCOME and event.outcome in _VERBS:
        yield f"{event.source} {_VERBS[event.outcome]}"
    elif event.code == "guard_fired" and event.hook != HookPoint.CONTEXT_AFTER:
        if details["action"] == "redact":
            yield f"{event.source} redacts"
    elif event.code == "approval_expired":
        yield "The request expires"
    elif event.code == "child_run":
        yield f"The child run {details.get('task')} starts"
    elif event.kind == TraceKind.HOOK and "place" in details:
        yield from _call_in_words(event)


def _call_in_words(event: TraceEvent) -> Iterator[str]:
    details = event.details
    if event.hook == HookPoint.MODEL_AFTER:
        tools = details.get("tools")
        yield f"The model asks for {', '.join(tools)}" if tools else "The model answers"
    elif event.hook == HookPoint.TOOL_AFTER:
        yield f"{details['tool']} {'fails' if details.get('is_error') else 'runs'}"
    elif event.hook == HookPoint.ROUTE_DECIDE:
        yield f"The router {details['router']} chooses {details.get('choice', 'nothing')}"
    elif event.hook == HookPoint.CONTEXT_AFTER:
        yield f"The source {details['source']} gives {len(details.get('ids', ()))} items"
    elif event.hook == HookPoint.APPROVAL_RESOLVED and details["decision"] in _ANSWERS:
        yield f"{details['approver']} {_ANSWERS[details['decision']]}"


def side_by_side(original: RunResult, replayed: RunResult) -> tuple[ComparedStep, ...]:
    left, right = decisions(original), decisions(replayed)
    matcher = SequenceMatcher(a=left, b=right, autojunk=False)
    # The same decisions in another order are those of parallel steps, or of answers that raced.
    same = sorted(left) == sorted(right)
    return tuple(
        ComparedStep(original=before, replayed=after, differs=tag != "equal" and not same)
        for tag, left_from, left_to, right_from, right_to in matcher.get_opcodes()
        for before, after in zip_longest(left[left_from:left_to], right[right_from:right_to])
    )


def was_cancelled_there(original: RunResult, replayed: RunResult) -> bool:
    """Whether the replay got as far as a cancelled run did, and has nothing to go on with."""
    if original.status != RunStatus.CANCELLED:
        return False
    is_stuck = replayed.status in (RunStatus.AWAITING_APPROVAL, RunStatus.FAILED)
    return is_stuck and decisions(original)[:-1] == decisions(replayed)[:-1]


def verdict_on(
    original: RunResult, replayed: RunResult, *, differs: bool, has_gaps: bool
) -> ReplayVerdict:
    before, after = _asked_at(original), _asked_at(replayed)
    if replayed.status in _STOPPED and original.status not in _STOPPED:
        return "blocked"
    if replayed.status == RunStatus.AWAITING_APPROVAL:
        return "needs_approval"
    reached = {e.details.get("place") for e in replayed.trace if e.code == "side_effect"}
    reached |= {e.details.get("place") for e in replayed.trace if e.hook == HookPoint.TOOL_AFTER}
    if (before - after) and (replayed.ok or (before - after) & reached):
        return "needs_no_approval"
    if has_gaps:
        return "unknown"
    return "changed" if differs else "same"


def _asked_at(result: RunResult) -> set[str]:
    asked = (event.details for event in result.trace if event.code == "approval_requested")
    return {details["place"] for details in asked if details["kind"] == "approval"}
