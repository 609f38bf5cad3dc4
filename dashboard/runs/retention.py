"""Deletes finished runs once they are older than their tenant keeps them."""

from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.dispatch import Signal

from dashboard.audit.trail import COMMAND_LINE, record
from dashboard.runs import models
from dashboard.runs.models import Run
from dashboard.runs.thread_retention import delete_empty, trim_threads
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.requests import RequestStatus

# Sent with `run_ids` inside the transaction that deletes them, for tables with no foreign key.
deleting_runs = Signal()

# Small enough that a server on the same SQLite file hardly waits.
_BATCH = 200
_PARTS = (
    models.EventBatch,
    models.JournalBatch,
    models.IdempotencyKey,
    models.Sample,
    models.Checkpoint,
    models.RecordedCall,
    models.Turn,
)


def expired_runs(tenant: str, before: datetime) -> QuerySet[Run]:
    """Not those that someone still needs: an open escalation or request, the child of a run that
    may go on, or the history of a turn that hasn't ended.
    """
    live_turn = models.Turn.objects.filter(thread_id=OuterRef("thread_id"), has_ended=False)
    return (
        Run.objects.filter(tenant=tenant, created_at__lt=before, ended_at__lt=before)
        .exclude(status=RunStatus.ESCALATED, closed_at=None)
        .exclude(requests__status=RequestStatus.PENDING)
        .exclude(Exists(_parent_that_may_go_on().exclude(ended_at__lt=before)))
        .exclude(Exists(live_turn))
    )


def _parent_that_may_go_on() -> QuerySet[Run]:
    """It needs its child, to know what that has written."""
    may_be_retried = Q(journal_kept=True, status__in=(RunStatus.FAILED, RunStatus.BLOCKED))
    return Run.objects.filter(Q(ended_at=None) | may_be_retried, run_id=OuterRef("parent_run_id"))


def prune_runs(tenant: str, before: datetime) -> int:
    deleted = 0
    delete_empty(models.Thread.objects.filter(tenant=tenant, updated_at__lt=before))
    # Such a parent goes before its children, and they stay if something keeps it past its time.
    due = expired_runs(tenant, before).exclude(Exists(_parent_that_may_go_on()))
    try:
        while count := delete_some(due):
            deleted += count
        # A share that still counts stays, however short the tenant's retention.
        lapsed = models.TotalShare.objects.filter(counts_until__lte=Now())
        lapsed.filter(tenant=tenant, at__lt=before).delete()
    finally:
        if deleted:
            record(tenant, COMMAND_LINE, "runs.pruned", tenant, {"runs": deleted, "before": before})
    return deleted


@transaction.atomic
def delete_some(runs: QuerySet[Run]) -> int:
    """Delete a batch of these runs with all that they left behind, and say how many."""
    # Locked, so that a failed run can't be retried while it is being deleted.
    ids = list(runs.select_for_update(skip_locked=True).values_list("run_id", flat=True)[:_BATCH])
    thread_ids = set(Run.objects.filter(pk__in=ids).values_list("thread_id", flat=True))
    deleting_runs.send(Run, run_ids=ids)
    for part in _PARTS:
        part._default_manager.filter(run_id__in=ids).delete()
    Run.objects.filter(run_id__in=ids).only("run_id").delete()
    trim_threads(thread_ids)
    return len(ids)
