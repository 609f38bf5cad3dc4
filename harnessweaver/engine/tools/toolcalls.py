"""A turn's tool calls: each is cleared, made once, and journaled."""

from collections.abc import Sequence
from contextlib import suppress

from harnessweaver.contract.errors import RunEscalated, RunSuspended
from harnessweaver.contract.running import ToolBackend
from harnessweaver.contract.tools import ToolCall, ToolResult
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.slot import Slot
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.journal import Lane
from harnessweaver.engine.tools import effects, governor
from harnessweaver.engine.tools.clearance import Cleared, call_digest, clear, rate_token
from harnessweaver.engine.tools.invocation import Invocation
from harnessweaver.support.jsonsafe import to_json


def slot_for(run: Run, root: Lane, call: ToolCall) -> tuple[Slot, ToolCall]:
    plain = call.model_copy(update={"arguments": to_json(call.arguments)})
    return Slot(run, root, call_digest(plain)), plain


async def call_tools(
    run: Run, root: Lane, calls: Sequence[ToolCall], backend: ToolBackend | None = None
) -> list[ToolResult]:
    turn = [slot_for(run, root, call) for call in calls]
    results = []
    for index, (slot, call) in enumerate(turn):
        try:
            if not slot.done:
                await _call(slot, call, backend)
        except RunSuspended:
            for later in turn[index + 1 :]:
                await ask_ahead(*later, has_backend=backend is not None)
            raise
        results.append(ToolResult.model_validate({**slot.replay(), "call_id": call.id}))
        if slot.part("child_escalated") is not None:
            message = f"A run that {call.name} started needs a person, and a tool can't wait."
            raise run.stop(RunEscalated(message, code="approval_required"))
    return results


async def ask_ahead(slot: Slot, call: ToolCall, *, has_backend: bool) -> None:
    """Open a later call's request now, though the call itself waits for its turn."""
    if slot.done or slot.run.runtime.has_port_only_store:
        return
    with suppress(RunSuspended), slot:
        cleared = await clear(slot, call, has_backend=has_backend)
        if isinstance(cleared, Cleared):
            await governor.give_back(slot.run, cleared.assessment, rate_token(slot))
        else:
            _record(slot, cleared)


async def _call(slot: Slot, call: ToolCall, backend: ToolBackend | None) -> None:
    run = slot.run
    with slot:
        if effects.attempts_at(slot):
            await run.protect(_perform(effects.interrupted(slot, call, backend), call))
            return
        await run.admit(call.name)
        cleared = await clear(slot, call, has_backend=backend is not None)
        if isinstance(cleared, ToolResult):
            _record(slot, cleared)
            return
        tool = cleared.assessment.tool
        invocation = Invocation(slot, cleared.call, tool, backend, edited=cleared.edited)
        try:
            # Middleware and the judge take time, and middleware may have named another tool.
            await run.admit(tool.name)
            run.check_budget("tool_calls")
        except BaseException:
            await governor.give_back(run, cleared.assessment, rate_token(slot))
            raise
        with run.meter.under_way["tool_calls"]:
            if tool.info.side_effect.writes:
                await run.protect(_perform(invocation, call))
            else:
                await _read(invocation)


async def _perform(invocation: Invocation, proposed: ToolCall) -> None:
    # Entered again, because this may outlive a caller that was cancelled.
    with invocation.slot:
        _record(invocation.slot, await effects.SideEffect(invocation, proposed).perform())


async def _read(invocation: Invocation) -> None:
    await invocation.slot.run.flush()
    fault_point("tool.before")
    try:
        output = await invocation.attempt()
    except Exception as error:
        invocation.slot.run.check_not_halted()
        result = await invocation.failed(error)
    else:
        fault_point("tool.after")
        result = await invocation.succeeded(output)
    _record(invocation.slot, result)


def _record(slot: Slot, result: ToolResult) -> None:
    slot.record("tool", result.model_dump(exclude_defaults=True))
