"""What the runs that an actor may see add up to in a period."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from pydantic import BaseModel, Field

from dashboard.overview.models import Tally
from dashboard.overview.periods import Period
from dashboard.overview.sums import Groups, Sums, bucket_of, sum_runs, sum_tallies
from dashboard.overview.tallying import tallied_until
from dashboard.runs.listing import viewable_tasks
from dashboard.runs.models import Run
from dashboard.tenancy.access import EVERY_TASK, Actor
from harnessweaver import RunStatus

_MOST_BLOCKS = 6
_KEYS = ("bucket", "status", "cause", "cause_source")


class Figures(BaseModel):
    """Of the runs that started at or after `since` and before `until`."""

    since: datetime
    until: datetime
    runs: int = 0
    by_status: dict[RunStatus, int] = {}
    cost_usd: float = 0
    unpriced_runs: int = Field(default=0, description="Their cost is missing from the sum.")
    answers: int = Field(default=0, description="Requests that a person answered.")
    median_wait_seconds: float | None = Field(default=None, description="Of those requests.")

    @property
    def median_wait(self) -> timedelta | None:
        seconds = self.median_wait_seconds
        return None if seconds is None else timedelta(seconds=seconds)


class Block(BaseModel):
    cause: str | None
    source: str | None
    runs: int


@dataclass(frozen=True, slots=True)
class Activity:
    total: Figures
    buckets: list[Figures]
    blocks: list[Block]


def read_activity(actor: Actor, period: Period) -> Activity:
    spans = [*pairwise(period.edges), (period.edges[0], period.edges[-1])]
    sums = [Sums() for _ in spans]
    statuses = [Counter[RunStatus]() for _ in spans]
    blocks = Counter[tuple[str, str]]()
    for groups in _read_groups(actor, period):
        for (bucket, status, cause, source), group in groups.items():
            sums[bucket] += group
            statuses[bucket][status] += group.runs
            if status == RunStatus.BLOCKED:
                blocks[cause or "", source] += group.runs
    for bucket_sums, bucket_statuses in zip(sums[:-1], statuses, strict=False):
        # Sorting each bucket now makes both its median and the total's cheap to find.
        bucket_sums.waits_ms.sort()
        sums[-1] += bucket_sums
        statuses[-1].update(bucket_statuses)
    *buckets, total = map(_figures, spans, sums, statuses)
    frequent = sorted(blocks, key=lambda key: (-blocks[key], key))[:_MOST_BLOCKS]
    return Activity(
        total,
        buckets,
        [Block(cause=key[0] or None, source=key[1] or None, runs=blocks[key]) for key in frequent],
    )


def _read_groups(actor: Actor, period: Period) -> Iterator[Groups]:
    *starts, end = period.edges
    runs = Run.objects.filter(tenant=actor.tenant, created_at__lt=end)
    runs = runs.annotate(bucket=bucket_of(Run, starts))
    if (tasks := viewable_tasks(actor)) is not None:
        own = runs.filter(principal=actor.id, created_at__gte=starts[0])
        yield sum_runs(own.exclude(task__in=tasks), *_KEYS)
        runs = runs.filter(task__in=tasks)
    live_since = max(tallied_until(actor.tenant) or starts[0], starts[0])
    tallies = Tally.objects.filter(
        tenant=actor.tenant,
        task__in=[EVERY_TASK] if tasks is None else tasks,
        created_at__gte=starts[0],
        created_at__lt=min(live_since, end),
    )
    yield sum_tallies(tallies.annotate(bucket=bucket_of(Tally, starts)), *_KEYS)
    yield sum_runs(runs.filter(created_at__gte=live_since), *_KEYS)


def _figures(span: tuple[datetime, datetime], sums: Sums, statuses: Counter[RunStatus]) -> Figures:
    return Figures(
        since=span[0],
        until=span[1],
        runs=sums.runs,
        by_status=+statuses,
        cost_usd=round(sums.usd, 9),
        unpriced_runs=sums.unpriced,
        answers=len(sums.waits_ms),
        median_wait_seconds=median(sums.waits_ms) / 1000 if sums.waits_ms else None,
    )
