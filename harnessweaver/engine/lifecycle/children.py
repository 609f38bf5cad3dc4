"""Runs that are started from inside another run. Starting one is held as a write is."""

import asyncio
from functools import partial

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import DuplicateRun
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import (
    IdempotencyConflict,
    InternalError,
    RunBlocked,
    ValidationFailed,
)
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.lifecycle import family
from harnessweaver.engine.lifecycle.starting import Start, create, new_run
from harnessweaver.engine.run.host import Host
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Scope, Step, call_of, current_scope
from harnessweaver.engine.state.branches import current_branch
from harnessweaver.engine.state.halts import Released, parent_failed
from harnessweaver.engine.state.matching import Call
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.rehearsal import LIVE
from harnessweaver.engine.state.results import cause_of, may_be_retried, read_result, require_run
from harnessweaver.engine.state.writes import child_id
from harnessweaver.engine.waits import backstop
from harnessweaver.engine.waits.kinds import KINDS
from harnessweaver.engine.waits.sessions import noting_write
from harnessweaver.support.jsonsafe import digest_of, to_json


def calling_scope() -> Scope | None:
    """The scope of the run that the caller's code is part of, if it still is."""
    scope, branch = current_scope.get(), current_branch.get()
    while scope is not None and scope.run.calls.is_over and scope.run.opener is not None:
        scope = scope.run.opener.scope
    if scope is None or not scope.run.calls.is_over:
        return scope
    # A task that the handler left behind is started again by the next pass. Were its runs runs of
    # their own, each pass would make them anew.
    is_handlers = branch is not None and not branch.owner
    return scope if is_handlers and scope.run.calls.may_be_repeated else None


def host_of_child(asked: Host, parent: Run) -> Host:
    """A rehearsed run's children are rehearsed too, or an eval could have side effects."""
    if parent.state.rehearsal is None or asked is parent.host:
        return asked
    if asked is not parent.host.rehearses_for:
        raise RunBlocked("An eval or a replay can't start a run of another app.", code="rehearsal")
    return parent.host


async def run_child(host: Host, scope: Scope, start: Start) -> RunResult:
    if start.thread is not None:
        # The parent might wait behind a person, or for ever behind its own turn.
        message = "A run can't wait for a turn of a thread. Start the turn with submit instead."
        raise ValidationFailed(message, errors=[{"path": ["thread"], "message": message}])
    parent, host = scope.run, host_of_child(host, scope.run)
    step, fresh = Step(scope, _call_of("child", start)), None

    async def make(step: Step) -> None:
        nonlocal fresh
        if (recorded := step.rehearsed()) is not LIVE:
            _note(step, recorded["run_id"], start)
            step.finish(recorded)
            return
        await _clear_to_start(step, start)
        # Shielded, so that a caller who is cancelled and asks again finds the same child at work.
        fresh, hold = await step.shielded(partial(_advance, host, step, start))
        if fresh.status == RunStatus.AWAITING_APPROVAL:
            raise parent.requests.wait_for(fresh.approvals)
        if not step.record.is_finished:
            parent.state.check_not_halted()
            raise parent.state.stop(Released(hold))

    journaled = await step.complete(make)
    try:
        result = fresh or await parent.writer.retrying(partial(_with_trace, host, journaled))
    except asyncio.CancelledError:
        step.give_back()
        raise
    outer = step.branch.inside
    if outer is not None and _needed_a_person(result) and "child_escalated" not in outer.parts:
        parent.state.journal.add_part(outer, "child_escalated", "child_escalated")
    return result


async def submit_child(host: Host, scope: Scope, start: Start) -> str:
    """The parent doesn't wait for it, but starts it only once."""
    parent, host = scope.run, host_of_child(host, scope.run)

    async def queue(step: Step) -> None:
        child = await new_run(host, start, parent=parent, run_id=_id_for(step))
        _hand_down_placeholders(parent, child)
        await _commit_start(step, child.id, start)
        step.finish(await create(child, RunStatus.PENDING))

    async def make(step: Step) -> None:
        await _clear_to_start(step, start)
        async with noting_write(step, _shown(step, start)):
            await step.shielded(lambda: parent.writer.retrying(partial(queue, step)))

    return str(await Step(scope, _call_of("submitted", start)).complete(make))


def _call_of(kind: str, start: Start) -> Call:
    named = (kind, start.task, start.input)
    options = [start.idempotency_key, start.budget, start.attributes]
    if start.thread or start.end_user:
        options += [start.thread, start.end_user]
    return call_of(kind, *named, *(options if any(options) else ()), format_1=named)


def _hand_down_placeholders(parent: Run, child: Run) -> None:
    """Only those that the child is given, and only within one app. A thread has its own."""
    if child.host is parent.host and child.env.thread is None:
        child.state.placeholders.extend(parent.state.placeholders.named_in(child.state.input))


def _shown(step: Step, start: Start) -> ToolCall:
    """A child as a request shows it."""
    return ToolCall(id=step.place, name=start.task or "", arguments={"input": to_json(start.input)})


def _id_for(step: Step) -> str:
    record = step.record
    return child_id(record) or f"run_{digest_of([step.run.id, record.place, record.digest])}"


async def _clear_to_start(step: Step, start: Start) -> None:
    await step.run.admit()
    # A child that failed without a write was in nobody's way, so its retry is like a new start.
    if not step.record.may_have_written:
        await backstop.hold_if_in_doubt(step, _shown(step, start))
        await backstop.check_still_wanted(step)
    elif (run_id := child_id(step.record)) in step.run.state.progress.barred_children:
        await family.unbar(step.run, [run_id])


async def _commit_start(step: Step, run_id: str, start: Start) -> None:
    """Before the child exists, so that a parent which crashes now finds the same child again."""
    if child_id(step.record) is None:
        step.note_child_started(run_id, _shown(step, start))
        step.run.state.progress.repeats = 0
        _note(step, run_id, start)
    await step.run.writer.flush()


def _note(step: Step, run_id: str, start: Start) -> None:
    details = {"place": step.place, "child_run_id": run_id, "task": start.task}
    step.run.timeline.note("child_run", details)


async def _advance(host: Host, step: Step, start: Start) -> tuple[RunResult, str | None]:
    """Take the child as far as it goes now. Returns its result, and what holds it if anything."""
    parent, progress = step.run, step.run.state.progress
    parent.host.parent_meters[parent.id] = parent.state.meter
    result = await parent.writer.retrying(partial(_start_or_resume, host, step, start))
    child = await parent.writer.retrying(partial(require_run, host.store, result.run_id))
    is_ours = child.record.envelope.parent_run_id == parent.id
    if result.status == RunStatus.AWAITING_APPROVAL and not is_ours:
        # A run wakes only its own parent.
        raise IdempotencyConflict(
            f"This idempotency key belongs to run {result.run_id}, which was started elsewhere and "
            "is waiting. Retry this run once that one has ended."
        )
    own = to_json(start.input) if host is parent.host else None
    output = await parent.controls.from_outside(result.output, own=own)
    result = result.model_copy(update={"output": output})
    used, has_ended = Progress.load(child.progress), result.status.is_terminal
    # A failed child may be retried, and must not be charged for again then.
    is_final = has_ended and not may_be_retried(result)
    family.absorb(parent, result.run_id, used, is_final=is_final)
    others = tuple(each for each in progress.waiting_children if each != result.run_id)
    progress.waiting_children = others if has_ended else (*others, result.run_id)
    if family.failed_with_parent(child):
        # That is no result of the child's own. Unless this run is failing already, one above is.
        if not parent.calls.is_closed:
            raise parent.state.stop(parent_failed())
    elif has_ended:
        step.note_child_ended(wrote=used.wrote is not False)
        step.finish(result.model_dump(mode="json", exclude={"trace"}))
    return result, child.hold


async def _start_or_resume(host: Host, step: Step, start: Start) -> RunResult:
    parent, progress, run_id = step.run, step.run.state.progress, _id_for(step)
    if child_id(step.record) and (stored := await host.store.load_run(run_id)):
        retries, reopenings = map(len, map(step.record.values_of_kind, ("retry", "reopened")))
        if is_retried := retries > reopenings:
            parent.state.journal.add_numbered_part(step.record, "reopening")
        if is_retried or family.failed_with_parent(stored):
            await _commit_waiting_for(parent, run_id)
            await host.store.reopen(run_id)
        if is_retried:
            parent.state.journal.add_numbered_part(step.record, "reopened")
        return await host.settle(run_id)
    # A child that was charged for has existed, so this isn't a start that a crash cut short.
    if run_id in (progress.charged_for or ()) and step.record.may_have_written:
        raise parent.state.stop(_child_missing(run_id))
    # Only a parent that can wait, in the same store, can wait with its child.
    can_wait = step.can_wait and host is parent.host
    child = await new_run(host, start, parent=parent, run_id=run_id, resumable=can_wait)
    _hand_down_placeholders(parent, child)
    progress.waiting_children = tuple(dict.fromkeys((*progress.waiting_children, run_id)))
    await _commit_start(step, run_id, start)
    try:
        return await host.run_new(child, outlives_caller=can_wait)
    except DuplicateRun:
        # The parent's previous holder woke from a freeze, and started the child first.
        return await host.settle(run_id)


def _child_missing(run_id: str) -> InternalError:
    return InternalError(
        f"The child run {run_id} is no longer stored, and starting it anew might repeat its "
        "writes. Check what it did, and start a new run for what is left.",
        code="child_missing",
    )


async def _commit_waiting_for(parent: Run, run_id: str) -> None:
    progress = parent.state.progress
    progress.waiting_children = tuple(dict.fromkeys((*progress.waiting_children, run_id)))
    await parent.writer.flush()


def _needed_a_person(result: RunResult) -> bool:
    return any(cause_of(result) == wait.code for wait in KINDS.values())


async def _with_trace(host: Host, journaled: Json) -> RunResult:
    result = RunResult.model_validate(journaled)
    if await host.store.load_run(result.run_id) is None:
        return result
    return result.model_copy(update={"trace": (await read_result(host.store, result.run_id)).trace})
