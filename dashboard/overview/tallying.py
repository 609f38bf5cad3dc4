"""Keeps a busy tenant's older runs tallied, so that the overview reads only its newest.

Commits tell this module nothing. It compares each half-hour's counts by status, which an index
gives, with its tallies, and counts again where they differ. So it also follows late answers,
retries, pruning and restores, and any number of processes may run it at once.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from django.db.models import Count, Max, Sum
from django.utils import timezone

from dashboard.core.database import in_database
from dashboard.core.periods import HALF_HOUR, half_hour_start
from dashboard.core.sql import transaction
from dashboard.overview.models import Tally
from dashboard.overview.periods import LONGEST
from dashboard.overview.sums import Groups, Sums, half_hour_of_run, sum_runs
from dashboard.runs.models import Run
from dashboard.tenancy.access import EVERY_TASK
from dashboard.tenancy.models import Tenant
from harnessweaver import RunStatus

# At least this many of a tenant's newest runs are never tallied, and so never out of date.
LIVE_RUNS = 1_000
_PAUSE_SECONDS = 30
_KEYS = ("task", "status", "cause", "cause_source")


async def keep_tallies() -> None:
    await tally_all(timezone.now())
    await asyncio.sleep(_PAUSE_SECONDS)


async def tally_all(now: datetime) -> None:
    for tenant in await in_database(lambda: list(Tenant.objects.values_list("slug", flat=True))):
        stale = await in_database(_stale_half_hours, tenant, now)
        # Oldest first, because readers assume that everything before the newest tally is tallied.
        for _, half_hours in groupby(stale, key=datetime.date):
            await in_database(_recount, tenant, list(half_hours))


def tallied_until(tenant: str) -> datetime | None:
    tallies = Tally.objects.filter(tenant=tenant, task=EVERY_TASK)
    newest = tallies.aggregate(newest=Max("created_at"))["newest"]
    return newest + HALF_HOUR if newest else None


def _stale_half_hours(tenant: str, now: datetime) -> list[datetime]:
    """Also drops the tallies that are no longer wanted."""
    runs, tallies = Run.objects.filter(tenant=tenant), Tally.objects.filter(tenant=tenant)
    since = half_hour_start(now - LONGEST)
    newest = runs.filter(created_at__lte=now).order_by("-created_at")
    last_live = newest.values_list("created_at", flat=True)[LIVE_RUNS - 1 :].first()
    until = half_hour_start(last_live) if last_live else since
    wanted = {"created_at__gte": since, "created_at__lt": until}
    if (unwanted := tallies.exclude(**wanted)).exists():
        unwanted.delete()
    if until <= since:
        return []
    # Filtering on every status lets the database answer from its index, without reading rows.
    in_index = runs.filter(status__in=list(RunStatus), **wanted).annotate(
        half_hour=half_hour_of_run()
    )
    counted = set(in_index.values_list("half_hour", "status").annotate(Count("status")))
    totals = tallies.filter(task=EVERY_TASK)
    tallied = set(totals.values_list("created_at", "status").annotate(Sum("runs")))
    return sorted({half_hour for half_hour, *_ in counted ^ tallied})


def _recount(tenant: str, half_hours: Sequence[datetime]) -> None:
    span = {
        "tenant": tenant,
        "created_at__gte": half_hours[0],
        "created_at__lt": half_hours[-1] + HALF_HOUR,
    }
    groups = sum_runs(
        Run.objects.filter(**span).annotate(half_hour=half_hour_of_run()), "half_hour", *_KEYS
    )
    totals: Groups = defaultdict(Sums)
    for (half_hour, _, *ending), sums in groups.items():
        totals[half_hour, EVERY_TASK, *ending] += sums
    fresh = [
        Tally(
            tenant=tenant,
            created_at=half_hour,
            **dict(zip(_KEYS, key, strict=True)),
            runs=sums.runs,
            usd=sums.usd,
            unpriced=sums.unpriced,
            waits_ms=",".join(map(str, sums.waits_ms)) or None,
        )
        for (half_hour, *key), sums in (groups | totals).items()
        if half_hour in half_hours
    ]
    with transaction() as current:
        current.lock(f"tallies of {tenant}")
        Tally.objects.filter(tenant=tenant, created_at__in=half_hours).delete()
        Tally.objects.bulk_create(fresh)
