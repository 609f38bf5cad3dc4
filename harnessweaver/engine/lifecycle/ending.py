"""The last commit of a pass: the run ends, waits, or is set aside."""

import asyncio
from collections.abc import Iterator
from typing import Any, NamedTuple

from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import (
    DeadlineExceeded,
    HarnessError,
    RunInterrupted,
    RunSuspended,
)
from harnessweaver.contract.runs import RunResult
from harnessweaver.engine.lifecycle import family
from harnessweaver.engine.lifecycle.finishing import can_be_retried, finish
from harnessweaver.engine.lifecycle.holding import resolve_held_writes
from harnessweaver.engine.lifecycle.notifying import notify
from harnessweaver.engine.run import outbox
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.halts import Cancelled, Released, as_harness_error
from harnessweaver.engine.state.results import result_so_far
from harnessweaver.engine.state.writes import child_id
from harnessweaver.engine.waits.backstop import note_asked_together


class Ending(NamedTuple):
    result: RunResult
    # The run is pending, and has more to do right away.
    goes_again: bool = False


async def conclude(run: Run, raised: BaseException | None) -> Ending:
    """Raises the store's error if nothing can be written; the lease then lapses."""
    try:
        await _let_calls_finish(run, raised)
        error = run.state.halt or _cause(run, raised)
        ending = await _commit_last(run, error, raised)
        run.state.stop(
            error or RunInterrupted("This run has ended or is waiting.", code="run_closed")
        )
    finally:
        run.writer.stop_autosaving()
        run.calls.is_over = True
    result = ending.result.model_copy(update={"trace": tuple(run.timeline.trace)})
    return Ending(result, ending.goes_again)


async def _let_calls_finish(run: Run, raised: BaseException | None) -> None:
    run.calls.is_closed = True
    if abandoned := list(filter(None, map(child_id, run.calls.abandoned()))):
        error = run.state.halt or _cause(run, raised)
        if not isinstance(error, Released) and (error or not run.is_suspended):
            error = await family.real_cause(run, error)
            await family.end_children(run, abandoned, may_be_retried=can_be_retried(run, error))
    left = run.env.remaining()
    if run.writer.failure or isinstance(run.state.halt, Cancelled | DeadlineExceeded):
        await run.calls.finish(0)
    else:
        await run.calls.finish(None if left is None else left.total_seconds())
    run.writer.stop_autosaving()
    if run.writer.failure is not None:
        raise run.writer.failure


async def _commit_last(
    run: Run, error: HarnessError | None, raised: BaseException | None
) -> Ending:
    goes_again = error is None and run.is_holding and await resolve_held_writes(run)
    error = error or run.state.halt
    note_asked_together(run)
    if goes_again and error is None:
        run.timeline.note("went_again")
        return Ending(await _set_aside(run, None), goes_again=True)
    run.state.progress.replay_order = "free"
    # Whatever else went wrong, a payment that may have been made needs a person first.
    requests = [*run.requests.awaited.values(), *run.requests.open()]
    unknown = [request for request in requests if request.kind == "unknown_outcome"]
    if isinstance(error, Released) and not any(r.request in unknown for r in run.requests.new):
        return Ending(await _set_aside(run, error.hold))
    if unknown and not isinstance(error, Cancelled):
        run.requests.wait_for(unknown)
        return await _wait(run)
    if run.requests.awaited and error is None:
        return await _wait(run)
    run.state.progress.fatal_calls = _calls_that_raised(run, raised)
    return Ending(await finish(run, error))


def _cause(run: Run, raised: BaseException | None) -> HarnessError | None:
    """The error that ends the run. A suspension isn't one, however a handler has wrapped it."""
    for leaf in _leaves(raised):
        if not (run.is_suspended and _stems_from_suspension(run, leaf)):
            return as_harness_error(leaf, "The task's code")
    return None


def _stems_from_suspension(run: Run, error: BaseException) -> bool:
    causes = list(_causes(error))
    if (
        interruption := next((e for e in causes if isinstance(e, RunInterrupted)), None)
    ) is not None:
        return isinstance(interruption, RunSuspended)
    if isinstance(error, HarnessError) or not run.is_holding:
        return False
    # A write that steps aside leaves its task cancelled, and the handler's code may stumble over
    # that in any way. One that was cancelled while it was held gave its caller a timeout at most.
    stepped_aside = any(run.calls.held.values())
    return stepped_aside or any(isinstance(e, asyncio.CancelledError) for e in causes)


def _calls_that_raised(run: Run, raised: BaseException | None) -> tuple[str, ...]:
    fatal = [cause for leaf in _leaves(raised) for cause in _causes(leaf)]
    return tuple(record.place for error, record in run.calls.errors if error in fatal)


def _leaves(raised: BaseException | None) -> Iterator[BaseException]:
    if isinstance(raised, BaseExceptionGroup):
        for each in raised.exceptions:
            yield from _leaves(each)
    elif raised is not None:
        yield raised


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, the one that it was raised from or while handling, and so on."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


async def _set_aside(run: Run, hold: str | None) -> RunResult:
    run.state.save_time_left()
    if hold is not None:
        run.timeline.note("paused", {"hold": hold})
    run.timeline.event("status", RunStatus.PENDING)
    await run.writer.commit(RunStatus.PENDING, release=True, hold=hold)
    return result_so_far(run.state.stored, run.state.progress, RunStatus.PENDING)


async def _wait(run: Run) -> Ending:
    state, requests, waiting = run.state, run.requests, RunStatus.AWAITING_APPROVAL
    state.save_time_left()
    state.output.scrub(state.journal)
    for stored in requests.new:
        run.timeline.note_request(stored)
        run.timeline.event("approval", stored.redacted().request)
    run.timeline.event("status", waiting)
    # Only a pass that ends the run withdraws requests, so others may be open besides.
    others = [each for each in requests.open() if each.approval_id not in requests.awaited]
    approvals = (*requests.awaited.values(), *others)
    result = result_so_far(state.stored, state.progress, waiting).model_copy(
        update={"approval": approvals[0], "approvals": approvals}
    )
    notices = outbox.notices_of(requests.new)
    first: dict[str, Any] = {"requests": requests.new, "wake": state.parent_to_wake}
    delivered = []
    if notices:
        await run.writer.commit(waiting, result=result, notices=notices, **first)
        first = {}
        delivered = await notify(run, notices)
    ack = await run.writer.commit(
        waiting, result=result, delivered=delivered, release=True, **first
    )
    return Ending(result, goes_again=ack.woken)
