"""The gateway's threads, as far as the reader may see them."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.runs.models import Run, Thread
from dashboard.tenancy.access import Action, Actor, visible
from harnessweaver import RunStatus
from harnessweaver.contract.threads import ThreadMode
from harnessweaver.errors import NotFound

PAGE_SIZE = 25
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


def list_threads(actor: Actor, cursor: str | None) -> tuple[list[Thread], str | None]:
    """The latest active first, and the cursor of the next page."""
    threads = _readable(actor).order_by("-updated_at", "-pk")
    if cursor:
        last = find_thread(actor, cursor)
        is_older = Q(updated_at__lt=last.updated_at) | Q(pk__lt=last.pk)
        threads = threads.filter(is_older, updated_at__lte=last.updated_at)
    found = list(threads[: PAGE_SIZE + 1])
    return found[:PAGE_SIZE], found[PAGE_SIZE - 1].pk if len(found) > PAGE_SIZE else None


def find_thread(actor: Actor, thread_id: str) -> Thread:
    if (thread := _readable(actor).filter(pk=thread_id).first()) is None:
        raise NotFound("There is no such thread among those that you may see.")
    return thread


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


def _readable(actor: Actor) -> QuerySet[Thread]:
    """A thread has one task and one principal, so whoever may view it may view all its calls."""
    has_calls = Exists(Run.objects.filter(thread_id=OuterRef("pk")).exclude(door=""))
    threads = Thread.objects.exclude(mode=ThreadMode.CONVERSATION).filter(has_calls)
    return visible(actor, Action.VIEW, threads).defer("placeholders")
