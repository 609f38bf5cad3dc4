"""The end of a run: its last hooks, what it must own up to, and what is kept of it."""

from harnessweaver.contract.durable import may_go_on_later
from harnessweaver.contract.enums import HookPoint, RunStatus
from harnessweaver.contract.errors import HarnessError, RunInterrupted
from harnessweaver.contract.hooks import Continue, RunEndEvent, RunErrorEvent
from harnessweaver.contract.runs import RunResult
from harnessweaver.engine.lifecycle import family, threads
from harnessweaver.engine.lifecycle.sampling import online_sample
from harnessweaver.engine.lifecycle.unsettled import leave_questions
from harnessweaver.engine.run import outbox
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state import recording
from harnessweaver.engine.state.halts import info_of, status_after
from harnessweaver.engine.state.results import result_so_far
from harnessweaver.engine.state.writes import note_cut_short, note_unused_approvals, note_write
from harnessweaver.engine.waits.backstop import untaken_writes


def can_be_retried(run: Run, error: HarnessError | None) -> bool:
    if error is None or not run.state.stored.resumable:
        return False
    return may_go_on_later(status_after(error), error.details.get("source"))


async def finish(run: Run, error: HarnessError | None) -> RunResult:
    host, state, progress = run.host, run.state, run.state.progress
    error = await family.real_cause(run, error)
    can_retry = can_be_retried(run, error)
    # Before our own commit: after it, nothing would come back for them if the process died.
    await family.end_children(run, progress.waiting_children, may_be_retried=can_retry)
    # From here on, a run that a hook starts is a run of its own and not a child.
    run.calls.is_over = True
    note_cut_short(state.journal, run.timeline)
    questions = await leave_questions(run)
    _note_untaken(run)
    progress.wrote = state.journal.has_writes
    result = await _fire_last_hooks(run, error)
    run.timeline.event("status", result.status)
    # While the run still knows whether its input has secrets.
    said = threads.said_in(run, result)
    if can_retry:
        deadline = run.env.budget.deadline
        progress.seconds_left = None if deadline is None else deadline.total_seconds()
    else:
        progress.resume_point, progress.withheld_input = None, ()
        state.output.scrub(state.journal)
    recording.seal(state, ((g.stage, g.fingerprint) for g in run.plan.guards if g.enforces))
    is_recorded = run.plan.spec.state.record
    if not (can_retry or is_recorded):
        state.journal.pending.clear()
    if not progress.admitted and not can_retry:
        run.writer.unsaved["input"] = (await run.controls.redacted(state.input),)
    ends = host.outbox.announces_ends
    notices = [outbox.notice(run.id, state.stored.app, outbox.RUN_ENDED)] if ends else []
    of_questions = outbox.notices_of(questions)
    ack = await run.writer.commit(
        result.status,
        result=result,
        said=said,
        requests=questions,
        notices=[*notices, *of_questions],
        release=True,
        keep_journal=can_retry or is_recorded,
        keep_content=can_retry or is_recorded,
        requests_are_closed=_requests_are_closed(run),
        recorded=is_recorded and state.stored.resumable,
        sample=await online_sample(run, result),
        wake=state.parent_to_wake,
    )
    run.calls.may_be_repeated = can_retry
    if ack.next_run_id is not None:
        host.spawn(host.advance(ack.next_run_id))
    if of_questions:
        host.spawn(host.outbox.redeliver(host.store, of_questions))
    if notices and run.env.parent_run_id:
        # Its parent may have a payment to make next, which a slow channel must not hold up.
        host.spawn(host.outbox.redeliver(host.store, notices))
        return result
    for notice in notices:
        if await host.outbox.deliver(notice, result, run.env) is None:
            await host.store.finish_notices([notice.notice_id])
    return result


def _note_untaken(run: Run) -> None:
    """Say which writes the code no longer asked for, and which approved calls were never made."""
    # A run that was halted didn't get to the end of its code, which may well still have them.
    for record in untaken_writes(run) if run.state.halt is None else ():
        reason = "It was started earlier, and the run ended without asking for it again"
        note_write(run.timeline, "write_untaken", record, reason)
    note_unused_approvals(run.state.journal, run.timeline, run.requests)


def _requests_are_closed(run: Run) -> bool:
    """Only an open request can have changed since the run was claimed."""
    now = run.host.clock.now()
    return all(stored.closed(now, keep_content=False) is stored for stored in run.requests)


async def _fire_last_hooks(run: Run, error: HarnessError | None) -> RunResult:
    result, controls = _final_result(run, error), run.controls
    if result.status == RunStatus.FAILED and result.error is not None:
        run.timeline.hook(HookPoint.RUN_ERROR, code=result.error.code, reason=result.error.message)
        await controls.fire(HookPoint.RUN_ERROR, RunErrorEvent(error=result.error))
    traced = run.timeline.hook(HookPoint.RUN_END)
    if run.plan.chains[HookPoint.RUN_END]:
        shared = result.model_dump(include=set(RunEndEvent.model_fields))
        fired = await controls.fire(HookPoint.RUN_END, RunEndEvent.model_validate(shared))
        # Only a completed run has anything left to withhold.
        if result.ok and not isinstance(fired.outcome, Continue):
            result = _final_result(
                run, run.state.stop(controls.halt_for(fired) or RunInterrupted())
            )
    traced.details["status"] = result.status.value
    return result


def _final_result(run: Run, error: HarnessError | None) -> RunResult:
    status = RunStatus.COMPLETED if error is None else status_after(error)
    return result_so_far(run.state.stored, run.state.progress, status).model_copy(
        update={
            "output": None if error else run.state.output.value,
            "error": None if error is None else info_of(error),
            "ended_at": run.host.clock.now(),
        }
    )
