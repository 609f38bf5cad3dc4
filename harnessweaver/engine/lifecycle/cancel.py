"""Cancelling a run from any process, whether or not it has the run's app."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from harnessweaver.contract.clock import FakeClock
from harnessweaver.contract.durable import Claim, DurableStore, RunCommit
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import HarnessError
from harnessweaver.engine.lifecycle.unsettled import leave_questions_without_app
from harnessweaver.engine.run import outbox
from harnessweaver.engine.run.telemetry import record_outcome
from harnessweaver.engine.state.halts import Cancelled, status_after
from harnessweaver.engine.state.journal import Journal
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.results import result_so_far
from harnessweaver.engine.state.timeline import Timeline
from harnessweaver.engine.state.writes import note_cut_short, note_unused_approvals

if TYPE_CHECKING:
    from harnessweaver.engine.lifecycle.runtime import Runtime


async def cancel_run(
    store: DurableStore,
    run_id: str,
    *,
    now: datetime,
    runtime: Runtime | None = None,
    spare_writes: bool = False,
) -> bool:
    """False if it had ended already. A run that another process holds ends at its next beat."""
    was_unfinished = await store.request_cancel(run_id)
    # A run that this process has only just started may not be stored yet.
    is_local = runtime is not None and runtime.leases.task_of(run_id) is not None
    if runtime is not None and is_local:
        runtime.leases.interrupt(run_id, Cancelled(), spare_writes=spare_writes)
    # A local pass may have made its last commit already, and would then take no notice.
    if was_unfinished and (claim := await store.acquire(run_id)) is not None:
        if runtime is not None and claim.run.app == runtime.app:
            await runtime.go_on(claim)
        else:
            await end_without_app(store, claim, Cancelled(), now)
    return was_unfinished or is_local


async def end_without_app(
    store: DurableStore, claim: Claim, error: HarnessError, now: datetime
) -> None:
    """No hook fires, since there is no spec to take them from."""
    status = status_after(error)
    record, progress = claim.run.record, Progress.load(claim.run.progress)
    for child in progress.waiting_children:
        await cancel_run(store, child, now=now)
    can_retry = status == RunStatus.FAILED and claim.run.resumable
    if not can_retry:
        progress.resume_point, progress.withheld_input = None, ()
    timeline = Timeline(record.run_id, FakeClock(now), claim.trace, claim.last_seq)
    journal = Journal(claim.journal)
    note_cut_short(journal, timeline)
    questions = leave_questions_without_app(claim, journal, timeline, now)
    note_unused_approvals(journal, timeline, claim.requests)
    progress.wrote = journal.has_writes
    timeline.note("ended_without_app", {"status": status.value})
    timeline.event("status", status)
    result = result_so_far(claim.run, progress, status).model_copy(
        update={"error": error.to_info(), "ended_at": now}
    )
    await store.commit(
        RunCommit(
            run_id=record.run_id,
            fence=claim.fence,
            at=now,
            status=status,
            progress=progress.dump(),
            events=timeline.pending,
            # No guard has seen this input, and now none will.
            input=None if progress.admitted or can_retry else (None,),
            result=result,
            requests=questions,
            # Whoever has the app sends it, or drops it if the app announces no ends.
            notices=[
                outbox.notice(record.run_id, claim.run.app, outbox.RUN_ENDED),
                *outbox.notices_of(questions),
            ],
            release=True,
            keep_journal=can_retry,
            keep_content=can_retry,
            wake=record.envelope.parent_run_id,
        )
    )
    record_outcome(claim.run.app, record.envelope, result)
