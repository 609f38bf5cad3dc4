"""Hooks that a runner fires around calls that it makes itself.

Declaring a hook in `reaches` is what lets such a runner load under a budget or a policy, so the
runtime's own controls apply here too, and not only the hook's middleware.
"""

import secrets
from dataclasses import replace

from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.hooks import (
    ContextEvent,
    Continue,
    HookEvent,
    ModelRequestEvent,
    ModelResponseEvent,
    OutputEvent,
    Suspend,
    ToolCallEvent,
    ToolResultEvent,
)
from harnessweaver.engine.calls import retrieval, stages
from harnessweaver.engine.controls.bus import Fired, halt_on
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.pricing import cost_of
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.tools import governor


async def emit(run: Run, hook: HookPoint, event: HookEvent) -> Fired:
    run.timeline.hook(hook)
    match event:
        case ModelRequestEvent():
            return await _before_model(run, event)
        case ModelResponseEvent():
            return await _after_model(run, event)
        case ToolCallEvent():
            return await _before_tool(run, event)
        case ToolResultEvent() if not event.result.is_error:
            _label_result(run, event)
        case ContextEvent():
            return await _after_context(run, event)
        case OutputEvent():
            return await stages.emit_output(run, event)
    return await run.fire(hook, event)


async def _before_model(run: Run, event: ModelRequestEvent) -> Fired:
    await run.admit()
    if run.controls.has_spend_limits:
        reason = (
            "Spend limits can't hold a runner that calls a model itself. "
            "It must use ctx.generate(request, provider=...)."
        )
        raise run.blocked("spend_limits", "budget_exceeded", reason)
    fired = await run.fire(HookPoint.MODEL_BEFORE, event)
    if isinstance(fired.outcome, Continue):
        run.check_budget("model_calls")
        run.progress.model_calls += 1
    return fired


async def _after_model(run: Run, event: ModelResponseEvent) -> Fired:
    cost = cost_of(event.request, event.response, run.plan.spec.models.prices)
    run.meter.charge_model(event.response.usage, cost, calls=0)
    fired = await run.fire(HookPoint.MODEL_AFTER, event)
    if limit := run.meter.limit_passed(run.env.budget):
        raise run.over_budget(limit)
    return fired


async def _before_tool(run: Run, event: ToolCallEvent) -> Fired:
    await run.admit(event.call.name)
    fired = await run.fire(HookPoint.TOOL_BEFORE, event)
    if not isinstance(fired.outcome, Continue):
        return fired
    call, token = fired.event.call, secrets.token_hex(12)
    own = None
    if call.name not in run.plan.tools:
        info = event.tool.model_copy(update={"name": call.name})
        own = replace(Tool.without_manifest(call.name), info=info)
    assessment = await governor.assess(run, call, token, has_backend=True, tool=own)
    try:
        # Nothing could resume the runner's own call, so what needs a person escalates.
        for wish in assessment.demands:
            halt_on(run, Fired(event, Suspend(wish.reason, wish.role), wish.source, wish.band))
        run.check_budget("tool_calls")
    except BaseException:
        await governor.give_back(run, assessment, token)
        raise
    run.progress.tool_calls += 1
    return fired


def _label_result(run: Run, event: ToolResultEvent) -> None:
    known = run.plan.tools.get(event.call.name)
    untrusted = known.rules.output.label == "untrusted" if known else event.result.untrusted
    run.label_result_of(known.info if known else event.tool, untrusted=untrusted)


async def _after_context(run: Run, event: ContextEvent) -> Fired:
    source = run.plan.spec.context.get(event.source)
    items = tuple(i for i in event.items if retrieval.may_see(run, event.source, source, i))
    fired = await run.fire(HookPoint.CONTEXT_AFTER, event.model_copy(update={"items": items}))
    retrieval.take_in(run, event.source, fired.event.items)
    return fired
