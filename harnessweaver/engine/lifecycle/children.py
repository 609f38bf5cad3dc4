"""Runs that are started from inside another run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harnessweaver.contract.durable import DuplicateRun
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.envelope import Labels
from harnessweaver.contract.errors import RunBlocked
from harnessweaver.contract.runs import RunResult
from harnessweaver.engine.lifecycle.context import Context, current_context
from harnessweaver.engine.lifecycle.starting import Start, create, new_run
from harnessweaver.engine.run.rehearsal import LIVE
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.slot import Slot
from harnessweaver.engine.state.halts import Released
from harnessweaver.engine.state.journal import enclosing_slot
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.results import read_result, require_run
from harnessweaver.engine.waits.asking import wait_for
from harnessweaver.support.jsonsafe import digest_of

if TYPE_CHECKING:
    from harnessweaver.engine.lifecycle.runtime import Runtime

_ASKS_FOR_A_PERSON = ("approval_required", "outcome_unknown")


def calling_context() -> Context | None:
    """The context of the run that the caller's code is part of, if it is still going."""
    context = current_context.get()
    return None if context is None or context.run.closed else context


def host_of_child(asked: Runtime, parent: Run) -> Runtime:
    """A rehearsed run's children are rehearsed too, or an eval could have side effects."""
    if parent.rehearsal is None or asked is parent.runtime:
        return asked
    if asked is not parent.runtime.rehearses_for:
        raise RunBlocked("An eval or a replay can't start a run of another app.", code="rehearsal")
    return parent.runtime


async def run_child(runtime: Runtime, context: Context, start: Start) -> RunResult:
    outer, runtime = enclosing_slot.get(), host_of_child(runtime, context.run)
    slot = context.slot("child", start.task, start.input)
    if slot.done:
        return await slot.run.patiently(lambda: _recall(runtime, slot))
    with slot:
        if (recorded := slot.rehearsed("child")) is not LIVE:
            _note(slot, recorded["run_id"], start)
            slot.record("child", recorded)
            return RunResult.model_validate(recorded)
        parent = slot.run
        result = await parent.patiently(lambda: _advance_child(runtime, slot, start))
        others = [each for each in parent.progress.waiting_children if each != result.run_id]
        parent.progress.waiting_children = tuple(others)
        if not result.status.is_terminal:
            parent.progress.waiting_children = (*others, result.run_id)
        if result.status == RunStatus.AWAITING_APPROVAL:
            raise wait_for(parent, result.approvals)
        child = await parent.patiently(lambda: require_run(runtime.store, result.run_id))
        if not result.status.is_terminal:
            raise parent.stop(Released(child.hold))
        absorb(parent, Progress.load(child.progress))
        slot.record("child", result.model_dump(mode="json", exclude={"trace"}))
    cause = result.error.details.get("code") if result.error else None
    if outer is not None and cause in _ASKS_FOR_A_PERSON and not outer.part("child_escalated"):
        outer.record_part("child_escalated", "child_escalated")
    return result


async def submit_child(runtime: Runtime, context: Context, start: Start) -> str:
    """The parent doesn't wait for it, but starts it only once."""
    slot = context.slot("submitted", start.task, start.input)
    if not slot.done:
        with slot:
            await slot.run.flush()
            host = host_of_child(runtime, slot.run)
            run_id = await slot.run.patiently(lambda: _queue_child(host, slot, start))
            _note(slot, run_id, start)
            slot.record("submitted", run_id)
    return str(slot.replay())


async def _queue_child(runtime: Runtime, slot: Slot, start: Start) -> str:
    child = await new_run(runtime, start, parent=slot.run, run_id=_child_id(slot))
    return await create(child, RunStatus.PENDING)


def absorb(parent: Run, child: Progress) -> None:
    """What a child spent and saw, its parent has spent and seen."""
    parent.meter.charge(child)
    labels = Labels.model_validate(child.labels or {})
    for source in labels.sources or ("",):
        parent.label(untrusted=labels.untrusted_seen, private=labels.private_seen, source=source)


def _child_id(slot: Slot) -> str:
    # From its place, so a parent that starts again after a crash finds the same child.
    return f"run_{digest_of([slot.run.id, slot.place])}"


def _note(slot: Slot, child_id: str, start: Start) -> None:
    details = {"place": slot.place, "child_run_id": child_id, "task": start.task}
    slot.run.timeline.note("child_run", details)


async def _advance_child(runtime: Runtime, slot: Slot, start: Start) -> RunResult:
    parent = slot.run
    await parent.admit()
    if (started := slot.part("started")) and await runtime.store.load_run(started.value):
        return await runtime.settle(started.value)
    # Only a parent that can wait, in the same store, can wait with its child.
    can_wait = slot.can_wait and runtime is parent.runtime
    child = await new_run(runtime, start, parent=parent, run_id=_child_id(slot), resumable=can_wait)
    child.is_driven_by_parent, child.outlives_caller = True, can_wait
    if started is None:
        slot.record_part("started", "child_started", child.id)
        _note(slot, child.id, start)
    if child.id not in parent.progress.waiting_children:
        parent.progress.waiting_children = (*parent.progress.waiting_children, child.id)
    await parent.flush()
    try:
        return await runtime.run_new(child)
    except DuplicateRun:
        # The parent's previous holder woke from a freeze, and started the child first.
        return await runtime.settle(child.id)


async def _recall(runtime: Runtime, slot: Slot) -> RunResult:
    result = RunResult.model_validate(slot.replay())
    if await runtime.store.load_run(result.run_id) is None:
        return result
    return result.model_copy(
        update={"trace": (await read_result(runtime.store, result.run_id)).trace}
    )
