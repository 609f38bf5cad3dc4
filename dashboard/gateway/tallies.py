"""How many calls a thread has, and how they stand."""

from dataclasses import dataclass

from dashboard.runs.models import Run, Thread
from harnessweaver import RunStatus

# A busy principal's shared thread never ends, so only this many of the latest calls are counted.
MOST_COUNTED = 1_000

_STOPPED = (RunStatus.BLOCKED, RunStatus.ESCALATED, RunStatus.FAILED, RunStatus.CANCELLED)


@dataclass(frozen=True, slots=True)
class Tally:
    calls: int
    waiting: int
    stopped: int
    # None if a call's cost isn't known.
    cost_usd: float | None
    is_partial: bool


def tally_of(thread: Thread) -> Tally:
    latest = Run.objects.filter(thread_id=thread.pk).order_by("-created_at")
    found = list(latest.values_list("status", "cost_usd", "cost_known")[: MOST_COUNTED + 1])
    calls = found[:MOST_COUNTED]
    is_priced = all(is_known for _, _, is_known in calls)
    return Tally(
        calls=len(calls),
        waiting=sum(status == RunStatus.AWAITING_APPROVAL for status, _, _ in calls),
        stopped=sum(status in _STOPPED for status, _, _ in calls),
        cost_usd=sum(cost or 0 for _, cost, _ in calls) if is_priced else None,
        is_partial=len(found) > MOST_COUNTED,
    )
