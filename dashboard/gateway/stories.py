"""The gateway's threads, and the calls of one, as far as the reader may see them."""

from dataclasses import dataclass

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum

from dashboard.runs.models import Run, Thread
from dashboard.tenancy.access import Action, Actor, visible
from harnessweaver import RunStatus, ThreadMode
from harnessweaver.errors import NotFound

_STOPPED = (RunStatus.BLOCKED, RunStatus.ESCALATED, RunStatus.FAILED, RunStatus.CANCELLED)


@dataclass(frozen=True, slots=True)
class Tally:
    calls: int = 0
    waiting: int = 0
    stopped: int = 0
    # Of the calls whose cost is known, and how many others there are.
    cost_usd: float | None = None
    unpriced: int = 0


def gateway_threads(actor: Actor) -> QuerySet[Thread]:
    """A thread has one task and one principal, so whoever may view it may view all its calls."""
    calls = Run.objects.filter(thread_id=OuterRef("pk")).exclude(door="")
    threads = Thread.objects.exclude(mode=ThreadMode.CONVERSATION).filter(Exists(calls))
    return visible(actor, Action.VIEW, threads).defer("placeholders")


def find_thread(actor: Actor, thread_id: str) -> Thread:
    if (thread := gateway_threads(actor).filter(pk=thread_id).first()) is None:
        raise NotFound("There is no such thread among those that you may see.")
    return thread


def tallies_of(threads: list[Thread]) -> dict[str, Tally]:
    rows = Run.objects.filter(thread_id__in=[thread.pk for thread in threads]).values("thread_id")
    counted = rows.annotate(
        calls=Count("pk"),
        waiting=Count("pk", filter=Q(status=RunStatus.AWAITING_APPROVAL)),
        stopped=Count("pk", filter=Q(status__in=_STOPPED)),
        known=Sum("cost_usd"),
        unpriced=Count("pk", filter=Q(cost_known=False)),
    ).values_list("thread_id", "calls", "waiting", "stopped", "known", "unpriced")
    found = {thread_id: Tally(*figures) for thread_id, *figures in counted}
    return {thread.pk: found.get(thread.pk, Tally()) for thread in threads}
