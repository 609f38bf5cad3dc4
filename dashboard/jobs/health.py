"""Whether this process can serve, and whether anything is advancing the runs."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models.functions import Now

from dashboard.core import schema
from dashboard.core.database import outages_as_unavailable
from dashboard.core.sql import Sql
from dashboard.jobs.models import Heartbeat
from harnessweaver.contract.errors import StoreUnavailable

BEAT_SECONDS = 5
SILENCE = timedelta(seconds=4 * BEAT_SECONDS)

_QUEUED = """
    SELECT app, count(*), {now} - min(queued_at) FROM runs_run
    WHERE queued_at IS NOT NULL AND resumable AND (lease_until IS NULL OR lease_until <= {now})
"""


@dataclass(frozen=True, slots=True)
class WorkerHealth:
    # On SQLite, `serve` is the worker.
    workers: tuple[Heartbeat, ...]
    queued_by_app: dict[str, int]
    longest_wait: timedelta

    @property
    def queued(self) -> int:
        return sum(self.queued_by_app.values())

    @property
    def apps(self) -> frozenset[str]:
        """Those that some live worker has loaded."""
        return frozenset(app for worker in self.workers for app in worker.apps)

    @property
    def unserved_apps(self) -> list[str]:
        """Those that have queued runs and no live worker: the dashboard warns of these."""
        return sorted(self.queued_by_app.keys() - self.apps)


def worker_health(tenant: str | None = None) -> WorkerHealth:
    """The live workers, and the queue of one tenant or of all."""
    with outages_as_unavailable():
        queued, alive = queues(tenant), live_workers()
    return WorkerHealth(
        workers=alive,
        queued_by_app={app: count for app, count, _ in queued},
        longest_wait=timedelta(seconds=max((waited for *_, waited in queued), default=0)),
    )


def queues(tenant: str | None = None) -> list[tuple[str, int, float]]:
    """Each app that has runs ready, how many, and the seconds that the oldest has waited."""
    of_tenant = "" if tenant is None else "AND tenant || '' = :tenant"
    return Sql().all(f"{_QUEUED} {of_tenant} GROUP BY app", tenant=tenant)


def live_workers() -> tuple[Heartbeat, ...]:
    return tuple(Heartbeat.objects.filter(seen_at__gt=Now() - SILENCE).order_by("name"))


def why_not_ready() -> str | None:
    """None if the database answers and is migrated. The reason is safe to show to anyone."""
    try:
        with outages_as_unavailable():
            return None if schema.is_migrated() else "The database needs migrating."
    except StoreUnavailable:
        return "The database is unavailable."
