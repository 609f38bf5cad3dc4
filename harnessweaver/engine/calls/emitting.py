"""Hooks that a runner fires around calls that it makes itself.

Declaring a hook in `reaches` is what lets such a runner load under a budget or a policy, so the
runtime's own controls apply here too, and not only the hook's middleware.
"""

import secrets
from contextlib import AsyncExitStack
from dataclasses import replace

from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.governance import SPEND_LIMITS
from harnessweaver.contract.hooks import (
    ContextEvent,
    Continue,
    HookEvent,
    InputEvent,
    ModelRequestEvent,
    ModelResponseEvent,
    OutputEvent,
    Suspend,
    ToolCallEvent,
    ToolResultEvent,
)
from harnessweaver.contract.requests import Requirement
from harnessweaver.contract.totals import ShareState
from harnessweaver.engine.calls import retrieval, stages
from harnessweaver.engine.calls.charges import charge, require_price
from harnessweaver.engine.controls.bus import Fired
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.meter import Use
from harnessweaver.engine.tools import gate, mending, restoring
from harnessweaver.engine.tools.totals import CallTotals


async def emit(run: Run, hook: HookPoint, event: HookEvent) -> Fired:
    run.timeline.hook(hook)
    match event:
        case ModelRequestEvent():
            return await _before_model(run, event)
        case ModelResponseEvent():
            return await _after_model(run, event)
        case ToolCallEvent():
            return await _before_tool(run, event)
        case ToolResultEvent():
            event = await _after_tool(run, event)
        case InputEvent():
            event = InputEvent(input=await run.controls.from_handler(event.input))
        case ContextEvent():
            return await _after_context(run, event)
        case OutputEvent():
            return await stages.emit_output(run, event)
    return await run.controls.fire(hook, event)


async def _before_model(run: Run, event: ModelRequestEvent) -> Fired:
    await run.admit()
    if run.controls.tenant.has_spend_limits:
        reason = (
            "Spend limits can't hold a runner that calls a model itself. "
            "It must use ctx.generate(request, provider=...)."
        )
        raise run.controls.blocked(SPEND_LIMITS, "budget_exceeded", reason)
    fired = await run.controls.fire(HookPoint.MODEL_BEFORE, event)
    if isinstance(fired.outcome, Continue):
        run.controls.check_budget("model_calls")
        require_price(run, fired.event.request)
        run.state.meter.charge(Use(model_calls=1))
    return fired


async def _after_model(run: Run, event: ModelResponseEvent) -> Fired:
    charge(run, event.request, event.response, calls=0)
    fired = await run.controls.fire(HookPoint.MODEL_AFTER, event)
    run.controls.check_not_overspent()
    return fired


async def _before_tool(run: Run, event: ToolCallEvent) -> Fired:
    await run.admit(event.call.name)
    if (call := mending.without_refused_nulls(run.plan, event.call)) is not event.call:
        event = event.model_copy(update={"call": call})
    fired = await run.controls.fire(HookPoint.TOOL_BEFORE, event)
    if not isinstance(fired.outcome, Continue):
        return fired
    call, place = restoring.restore(run, fired.event.call), secrets.token_hex(12)
    async with AsyncExitStack() as reserved:
        totals = CallTotals(run, f"{run.id}:{place}")
        assessment = await gate.assess(
            run, call, reserved, place, totals, has_backend=True, described_as=event.tool
        )
        _escalate(run, event, [*assessment.requirements, *totals.requirements])
        run.controls.check_budget("tool_calls")
        if not await totals.reserve():
            _escalate(run, event, totals.requirements)
        # We never learn for certain what becomes of the call, so it counts.
        await totals.commit(ShareState.STARTED)
        assessment.rate.keep()
    if assessment.tool.writes():
        restoring.warn_of_plain_placeholders(run, call, place)
    run.state.meter.charge(Use(tool_calls=1))
    return replace(fired, event=fired.event.model_copy(update={"call": call}))


def _escalate(run: Run, event: ToolCallEvent, requirements: list[Requirement]) -> None:
    """Nothing could resume the runner's own call, so what needs a person escalates."""
    for each in requirements:
        run.controls.halt_on(Fired(event, Suspend(each.reason, each.role), each.source, each.band))


async def _after_tool(run: Run, event: ToolResultEvent) -> ToolResultEvent:
    if not event.result.is_error:
        _label_result(run, event)
    output = await run.controls.from_outside(event.result.output, own=event.call.arguments)
    return event.model_copy(update={"result": event.result.model_copy(update={"output": output})})


def _label_result(run: Run, event: ToolResultEvent) -> None:
    known = run.plan.tools.get(event.call.name)
    untrusted = known.rules.output.label == "untrusted" if known else event.result.untrusted
    run.state.label_result_of(known.info if known else event.tool, untrusted=untrusted)


async def _after_context(run: Run, event: ContextEvent) -> Fired:
    source = run.plan.spec.context.get(event.source)
    allowed = [i for i in event.items if retrieval.may_see(run, event.source, source, i)]
    items = await retrieval.from_outside(run, allowed)
    fired = await run.controls.fire(
        HookPoint.CONTEXT_AFTER, event.model_copy(update={"items": items})
    )
    retrieval.take_in(run, event.source, fired.event.items)
    return fired
