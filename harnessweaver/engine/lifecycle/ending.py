"""The last commit of a stretch of work: the run ends, waits for a person, or is set aside."""

from collections.abc import Iterator
from typing import Any

from harnessweaver.contract.enums import HookPoint, RunStatus
from harnessweaver.contract.errors import (
    DeadlineExceeded,
    HarnessError,
    RunInterrupted,
    RunSuspended,
)
from harnessweaver.contract.hooks import Continue, RunEndEvent, RunErrorEvent
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunResult
from harnessweaver.engine.calls.stages import withhold_from_journal
from harnessweaver.engine.controls.bus import halt_for
from harnessweaver.engine.lifecycle.cancel import cancel_run
from harnessweaver.engine.lifecycle.sampling import online_sample
from harnessweaver.engine.run import outbox
from harnessweaver.engine.run.run import NOT_CHECKED, Run
from harnessweaver.engine.state import recording
from harnessweaver.engine.state.halts import (
    Cancelled,
    Released,
    as_harness_error,
    info_of,
    status_after,
)
from harnessweaver.engine.state.results import result_so_far
from harnessweaver.engine.state.unsettled import note_unsettled


async def conclude(run: Run, raised: BaseException | None) -> RunResult:
    """Raises the store's error if nothing can be written; the lease then lapses."""
    in_a_hurry = run.writer.failure or isinstance(run.halt, Cancelled | DeadlineExceeded)
    left = run.env.remaining()
    patience = None if left is None else left.total_seconds()
    await run.close(patience=0 if in_a_hurry else patience)
    if run.writer.failure is not None:
        raise run.writer.failure
    error = run.halt or _cause(run, raised)
    # Whatever else went wrong, a payment that may have been made needs a person first.
    unknown = any(request.kind == "unknown_outcome" for request in run.awaited.values())
    if run.awaited and (error is None or (unknown and not isinstance(error, Cancelled))):
        result = await _wait(run)
    elif isinstance(error, Released):
        result = await _set_aside(run, error.hold)
    else:
        result = await _end(run, error)
    run.stop(error or RunInterrupted("This run has ended or is waiting.", code="run_closed"))
    return result.model_copy(update={"trace": tuple(run.timeline.trace)})


def _cause(run: Run, raised: BaseException | None) -> HarnessError | None:
    """The error that ends the run. A suspension isn't one, however a handler has wrapped it."""
    for leaf in _leaves(raised):
        if not (run.awaited and _stems_from_suspension(leaf)):
            return as_harness_error(leaf, "The task's code")
    return None


def _leaves(raised: BaseException | None) -> Iterator[BaseException]:
    if isinstance(raised, BaseExceptionGroup):
        for each in raised.exceptions:
            yield from _leaves(each)
    elif raised is not None:
        yield raised


def _stems_from_suspension(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, RunInterrupted):
        error = error.__cause__ or error.__context__
    return isinstance(error, RunSuspended)


def _parent_to_wake(run: Run) -> str | None:
    return None if run.is_driven_by_parent else run.env.parent_run_id


async def _set_aside(run: Run, hold: str | None) -> RunResult:
    run.journal.keep_failures()
    run.save_time_left()
    if hold is not None:
        run.timeline.note("paused", {"hold": hold})
    run.timeline.event("status", RunStatus.PENDING)
    run.hold = hold
    await run.commit(RunStatus.PENDING, release=True, hold=hold)
    return result_so_far(run.stored, run.progress, RunStatus.PENDING)


async def _wait(run: Run) -> RunResult:
    waiting = RunStatus.AWAITING_APPROVAL
    run.journal.keep_failures()
    run.save_time_left()
    withhold_from_journal(run)
    for stored in run.new_requests:
        _announce(run, stored)
    run.timeline.event("status", waiting)
    approvals = tuple(run.awaited.values())
    result = result_so_far(run.stored, run.progress, waiting).model_copy(
        update={"approval": approvals[0], "approvals": approvals}
    )
    notices = outbox.notices_of(run.new_requests)
    first: dict[str, Any] = {"requests": run.new_requests, "wake": _parent_to_wake(run)}
    delivered = []
    if notices:
        # The lease is kept while channels are told, so that a failure can go on the timeline.
        await run.commit(waiting, result=result, notices=notices, **first)
        first = {}
    for notice in notices:
        request = run.awaited[notice.approval_id or ""]
        if failure := await run.runtime.outbox.deliver(notice, request, run.env):
            details = {"approval_id": notice.approval_id}
            run.timeline.note("approval_notify_failed", details, notice.channel, reason=failure)
        else:
            delivered.append(notice.notice_id)
    ack = await run.commit(waiting, result=result, delivered=delivered, release=True, **first)
    run.was_woken = ack.woken
    return result


def _announce(run: Run, stored: StoredRequest) -> None:
    request = stored.request
    details = {
        "place": stored.place,
        "approval_id": request.approval_id,
        "tool": request.call.name if request.call else None,
        "role": request.approver_role,
        "kind": request.kind,
    }
    run.timeline.note("approval_requested", details, hook=stored.hook, reason=request.reason)
    kept = stored.closed(request.requested_at, keep_content=False)
    run.timeline.event("approval", kept.request)


async def _end(run: Run, error: HarnessError | None) -> RunResult:
    runtime, spec = run.runtime, run.plan.spec
    # Before our own commit: after it, nothing would come back for them if the process died.
    for child in run.progress.waiting_children:
        await cancel_run(runtime.store, child, now=runtime.clock.now(), runtime=runtime)
    if not run.is_new:
        note_unsettled(run.id, run.journal.entries, run.timeline)
    result = await _fire_last_hooks(run, error)
    run.timeline.event("status", result.status)
    can_retry = result.status == RunStatus.FAILED and run.stored.resumable
    if can_retry:
        deadline = run.env.budget.deadline
        run.progress.seconds_left = None if deadline is None else deadline.total_seconds()
    else:
        run.progress.resume_point = None
        withhold_from_journal(run)
    recording.seal(run)
    if not (can_retry or spec.state.record):
        run.journal.pending.clear()
    if not run.progress.admitted and not can_retry:
        run.unsaved["input"] = (await run.redacted(run.input),)
    ends = runtime.outbox.announces_ends
    notices = [outbox.notice(run.id, run.stored.app, outbox.RUN_ENDED)] if ends else []
    await run.commit(
        result.status,
        result=result,
        notices=notices,
        release=True,
        keep_journal=can_retry or spec.state.record,
        keep_content=can_retry or spec.state.record,
        requests_are_closed=_requests_are_closed(run),
        recorded=spec.state.record and run.stored.resumable,
        sample=await online_sample(run, result),
        wake=_parent_to_wake(run),
    )
    for notice in notices:
        if await runtime.outbox.deliver(notice, result, run.env) is None:
            await runtime.store.finish_notices([notice.notice_id])
    return result


def _requests_are_closed(run: Run) -> bool:
    """Only an open request can have changed since the run was claimed."""
    now, known = run.runtime.clock.now(), (*run.requests.values(), *run.new_requests)
    return all(stored.closed(now, keep_content=False) is stored for stored in known)


async def _fire_last_hooks(run: Run, error: HarnessError | None) -> RunResult:
    result = _final_result(run, error)
    if result.status == RunStatus.FAILED and result.error is not None:
        run.timeline.hook(HookPoint.RUN_ERROR, code=result.error.code, reason=result.error.message)
        await run.fire(HookPoint.RUN_ERROR, RunErrorEvent(error=result.error))
    traced = run.timeline.hook(HookPoint.RUN_END)
    if run.plan.chains[HookPoint.RUN_END]:
        shared = result.model_dump(include=set(RunEndEvent.model_fields))
        fired = await run.fire(HookPoint.RUN_END, RunEndEvent.model_validate(shared))
        # Only a completed run has anything left to withhold.
        if result.ok and not isinstance(fired.outcome, Continue):
            result = _final_result(run, run.stop(halt_for(run, fired) or RunInterrupted()))
    traced.details["status"] = result.status.value
    return result


def _final_result(run: Run, error: HarnessError | None) -> RunResult:
    status = RunStatus.COMPLETED if error is None else status_after(error)
    return result_so_far(run.stored, run.progress, status).model_copy(
        update={
            "output": None if error or run.output is NOT_CHECKED else run.output,
            "error": None if error is None else info_of(error),
            "ended_at": run.runtime.clock.now(),
        }
    )
