"""A router's cascade: stages are tried in order until one is sure enough."""

import asyncio
import time

from harnessweaver.contract.base import Json
from harnessweaver.contract.enums import DecisionKind, HookPoint
from harnessweaver.contract.errors import HarnessError, NotFound
from harnessweaver.contract.hooks import RouteEvent
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Scope, Step, call_of
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.halts import describe
from harnessweaver.spec.model.sections import Stage

# Long enough for a stage that loads, or first downloads, a model.
_DEFAULT_TIMEOUT_SECONDS = 300.0


async def decide(scope: Scope, request: DecisionRequest, default: str | None) -> Decision:
    async def route(step: Step) -> Json:
        decision = await _route(step, request, default)
        return decision.model_dump(mode="json", exclude_defaults=True)

    asked = ("decision", request)
    call = call_of("decision", *asked, *filter(None, [default]), format_1=asked)
    return Decision.model_validate(await scope.once(call, route))


async def _route(step: Step, request: DecisionRequest, default: str | None) -> Decision:
    run = step.run
    await run.admit()
    router = run.plan.spec.routing.get(request.router)
    if router is None:
        known = ", ".join(run.plan.spec.routing) or "none"
        raise NotFound(f"The spec has no router named {request.router!r}. It has: {known}.")
    request = request.model_copy(update={"options": request.options or router.options})
    await run.writer.flush_results()
    fault_point("route.before")
    started = time.perf_counter()
    decision = None
    for stage in router.cascade:
        if stage.enabled and (decision := await _try(step, stage, request)) is not None:
            break
    fault_point("route.after")
    if decision is None:
        default, reason = default or router.default, "No stage was sure enough"
        decision = Decision.default(default, reason=reason) if default else Decision.abstain(reason)
    details = {
        "place": step.place,
        "router": request.router,
        **decision.model_dump(mode="json", exclude={"reason"}),
        "duration_ms": round((time.perf_counter() - started) * 1000, 1),
    }
    run.timeline.hook(HookPoint.ROUTE_DECIDE, details)
    event = RouteEvent(request=request, decision=decision)
    final: Decision = (
        await run.controls.through(HookPoint.ROUTE_DECIDE, event)
    ).decision or decision
    return final


async def _try(step: Step, stage: Stage, request: DecisionRequest) -> Decision | None:
    failed = False
    try:
        decision = await _answer_of(step.run, stage, request)
    except Exception as error:
        why = f"this: {error}" if isinstance(error, HarnessError) else describe(error)
        decision, failed = Decision.abstain(f"The stage failed with {why}"), True
    step.run.state.check_not_halted()
    decision = decision.model_copy(update={"stage": stage.id})
    confident = (decision.confidence or 0) >= (stage.threshold or 0)
    accepted = decision.kind == DecisionKind.EXACT or (
        decision.kind == DecisionKind.PROBABILISTIC and confident
    )
    details = decision.model_dump(mode="json", exclude={"reason"})
    step.run.timeline.note(
        "route_stage",
        {"place": step.place, **details, "accepted": accepted, "failed": failed},
        source=f"routing.{request.router}.cascade[{stage.id}]",
        reason=decision.reason,
    )
    return decision if accepted else None


async def _answer_of(run: Run, stage: Stage, request: DecisionRequest) -> Decision:
    components = run.plan.components
    fakes = components.overrides.deciders
    seconds = stage.timeout.total_seconds() if stage.timeout else _DEFAULT_TIMEOUT_SECONDS
    decider = fakes.get(stage.use) or fakes.get(stage.id)
    async with asyncio.timeout(seconds):
        answer = await (decider or components.get(run.plan.spec, "Decider", stage))(request)
    if not isinstance(answer, Decision):
        return Decision.abstain(f"The stage returned a {type(answer).__name__}, not a Decision")
    is_known = answer.choice is not None and (
        answer.choice in request.options or not request.options
    )
    if answer.kind != DecisionKind.ABSTAIN and not is_known:
        return Decision.abstain("The stage chose something that is not an option")
    return answer
