"""Deletes finished runs once they are older than their tenant keeps them."""

from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from dashboard.approvals.models import Notice, Request
from dashboard.audit.trail import COMMAND_LINE, record
from dashboard.governance.spend import prune_ledger
from dashboard.jobs.health import SILENCE
from dashboard.jobs.models import Heartbeat
from dashboard.knowledge.models import MemoryEntry
from dashboard.runs import models
from dashboard.runs.models import Run
from dashboard.store.queue import ADVANCE_TASK
from dashboard.store.sql import Sql
from harnessweaver.contract.enums import RunStatus

# Small enough that a server on the same SQLite file hardly waits.
_BATCH = 200
_PARTS = (
    Request,
    Notice,
    models.EventBatch,
    models.JournalBatch,
    models.IdempotencyKey,
    models.Sample,
    models.Checkpoint,
    models.RecordedCall,
)
# Left by runs of an app that no worker loads, which their own script went on to finish.
_NEEDLESS_JOBS = """
    DELETE FROM procrastinate_jobs WHERE task_name = :task AND status = 'todo' AND NOT EXISTS (
        SELECT 1 FROM runs_run WHERE run_id = args ->> 'run_id' AND ended_at IS NULL
    )
"""


def expired_runs(tenant: str, before: datetime) -> QuerySet[Run]:
    """Not those that someone still needs: an open escalation, or the child of a live run."""
    live_parent = Run.objects.filter(run_id=OuterRef("parent_run_id"), ended_at=None)
    return (
        Run.objects.filter(tenant=tenant, created_at__lt=before, ended_at__lt=before)
        .exclude(status=RunStatus.ESCALATED, closed_at=None)
        .exclude(Exists(live_parent))
    )


def prune_runs(tenant: str, before: datetime) -> int:
    deleted = 0
    try:
        while count := delete_some(expired_runs(tenant, before)):
            deleted += count
    finally:
        if deleted:
            record(tenant, COMMAND_LINE, "runs.pruned", tenant, {"runs": deleted, "before": before})
    return deleted


@transaction.atomic
def delete_some(runs: QuerySet[Run]) -> int:
    """Delete a batch of these runs with all that they left behind, and say how many."""
    # Locked, so that a failed run can't be retried while it is being deleted.
    ids = list(runs.select_for_update(skip_locked=True).values_list("run_id", flat=True)[:_BATCH])
    for part in _PARTS:
        part._default_manager.filter(run_id__in=ids).delete()
    Run.objects.filter(run_id__in=ids).only("run_id").delete()
    return len(ids)


def prune_leftovers() -> None:
    """Rows that belong to no run and that nothing will read again."""
    models.RateReservation.objects.filter(expires_at__lt=Now()).delete()
    MemoryEntry.objects.filter(expires_at__lte=Now()).delete()
    prune_ledger(timezone.now())
    Heartbeat.objects.filter(seen_at__lt=Now() - SILENCE).delete()
    if (sql := Sql()).is_postgres:
        sql.run(_NEEDLESS_JOBS, task=ADVANCE_TASK)
