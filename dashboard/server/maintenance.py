"""Periodic maintenance. Any number of processes may do it at once."""

from collections.abc import Mapping
from functools import partial

from django.utils import timezone

from dashboard.core.background import Job
from dashboard.core.database import in_database
from dashboard.core.sql import Sql, Transaction, read
from dashboard.governance.load_checks import answer_load_checks
from dashboard.store import queue
from dashboard.store.store import DjangoStore
from dashboard.store.writer import write
from dashboard.triggers.scheduling import fire_due_schedules
from harnessweaver.contract.threads import THREAD_HOLD
from harnessweaver.engine import Runtime, end_without_app, session_died, sweep_requests

_UNPAUSED = """
    SELECT run_id, hold FROM runs_run
    WHERE hold IS NOT NULL AND hold NOT IN (:restored, :thread) AND NOT EXISTS (
        SELECT 1 FROM tenancy_pause pause JOIN tenancy_tenant owner ON owner.id = pause.tenant_id
        WHERE owner.slug = runs_run.tenant AND pause.key = runs_run.hold
    ) LIMIT 1000
"""
_ORPHANS = """
    SELECT run_id FROM runs_run
    WHERE queued_at IS NOT NULL AND NOT resumable
        AND COALESCE(lease_until, queued_at + :lease) <= {now} LIMIT 100
"""
_STALE_CHUNKS = """
    SELECT run_id FROM runs_run
    WHERE chunks_until IS NOT NULL AND chunks_until <= {now} LIMIT 1000
"""
_CHUNKS_ARE_DUE = """
    UPDATE runs_run SET chunks_until = NULL WHERE run_id = :run_id AND chunks_until IS NOT NULL
"""


def every_second(store: DjangoStore, runtimes: Mapping[str, Runtime]) -> list[Job]:
    return [
        *(runtime.sweep for runtime in runtimes.values()),
        # Requests expire on time even if no process has their app.
        lambda: sweep_requests(store, timezone.now()),
        partial(in_database, release_unpaused),
        partial(in_database, answer_load_checks),
        partial(fail_orphans, store),
        delete_stale_chunks,
        fire_due_schedules,
    ]


def release_unpaused() -> None:
    for run_id, hold in Sql().all(_UNPAUSED, restored=queue.RESTORED, thread=THREAD_HOLD):
        queue.release_hold(run_id, hold)


async def fail_orphans(store: DjangoStore) -> None:
    """End the inline sessions whose process died, since no other can finish them."""
    lease = store.lease_time.total_seconds()
    for run_id in await read(lambda sql: sql.column(_ORPHANS, lease=lease)):
        if claim := await store.acquire(run_id):
            await end_without_app(store, claim, session_died(), timezone.now())


async def delete_stale_chunks() -> int:
    """Delete the expired stream chunks of one batch of runs, and return how many runs that was."""
    if run_ids := await read(lambda sql: sql.column(_STALE_CHUNKS)):
        await write(partial(_delete_chunks, run_ids=run_ids))
    return len(run_ids)


def _delete_chunks(current: Transaction, run_ids: list[str]) -> None:
    for run_id in sorted(run_ids):
        if current.run(_CHUNKS_ARE_DUE, run_id=run_id):
            current.run("DELETE FROM runs_eventbatch WHERE run_id = :id AND chunks", id=run_id)
