"""The controls of one run: its plan, and what its tenant's administrators have switched."""

from typing import Any

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import HookPoint, TraceKind
from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.errors import RunBlocked, RunEscalated, RunInterrupted
from harnessweaver.contract.governance import (
    PAUSED_TENANT,
    TenantControls,
    paused_task,
    paused_tool,
)
from harnessweaver.contract.hooks import Block, Escalate, HookEvent, Retry, Suspend
from harnessweaver.contract.running import HookResult
from harnessweaver.engine.controls import bus
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.controls.redaction import redact
from harnessweaver.engine.state.halts import Released
from harnessweaver.engine.state.meter import Counted
from harnessweaver.engine.state.placeholders import escape
from harnessweaver.engine.state.runstate import RunState
from harnessweaver.support.jsonsafe import strings_in, to_json
from harnessweaver.support.placeholders import NUMBERED


class Controls:
    def __init__(self, state: RunState, plan: Plan) -> None:
        self._state = state
        self.tenant = TenantControls()
        # The texts with placeholders in them that the guards have given to a handler.
        self._guarded: set[str] = set()
        self.follow(plan)

    def follow(self, plan: Plan) -> None:
        """A profile that is published in the middle of a run may lower its budget, never raise."""
        self.plan = plan
        self._state.tighten_budget(plan.budget)

    def obey_switches(self, tool: str | None) -> None:
        state, env = self._state, self._state.env
        if env.principal.id in self.tenant.disabled_principals:
            message = "The principal that this run acts for has been disabled."
            raise state.stop(RunBlocked(message, code="principal_disabled"))
        if not self.tenant.paused:
            return
        for key in (PAUSED_TENANT, paused_task(env.task or ""), paused_tool(tool or "")):
            if key in self.tenant.paused:
                if state.stored.resumable:
                    raise state.stop(Released(key))
                raise RunBlocked(f"An administrator has paused {key}.", code="paused")

    def check_budget(self, call: Counted) -> None:
        """Raises unless there is room for one more call."""
        if reached := self._state.meter.limit_in_the_way(call):
            raise self._over_budget(*reached)

    def check_not_overspent(self) -> None:
        if passed := self._state.meter.limit_passed():
            raise self._over_budget(*passed)

    def _over_budget(self, limit: str, budget: Budget) -> RunBlocked:
        whose = "its" if budget is self._state.meter.budget else "its parent's"
        source = self.plan.spec.budget_source(self.plan.name, limit)
        reason = f"The run reached {whose} budget: {limit} is {getattr(budget, limit):g}."
        return self.blocked(source, "budget_exceeded", reason, limit=limit)

    def blocked(self, source: str, code: str, reason: str, **details: Any) -> RunBlocked:
        """Put one of the runtime's own blocks on the timeline, and return it for raising."""
        about = self.plan.about(source)
        hook = HookPoint.TOOL_BEFORE if "step" in details else None
        said: JsonObject = {"outcome": "block", "hook": hook, "code": code, "reason": reason}
        self._state.timeline.add(TraceKind.OUTCOME, source, details, band=about.get("band"), **said)
        return RunBlocked(reason, code=code, **about, **details)

    async def fire(self, hook: HookPoint, event: HookEvent) -> bus.Fired:
        return await bus.fire(self._state, hook, event, self.plan.chains[hook])

    async def through(self, hook: HookPoint, event: HookEvent) -> Any:
        """The event as the hook's chain leaves it. Any outcome but Continue halts."""
        fired = await self.fire(hook, event)
        self.halt_on(fired)
        return fired.event

    def halt_on(self, result: HookResult) -> None:
        if (halt := self.halt_for(result)) is not None:
            raise halt

    def halt_for(self, result: HookResult) -> RunInterrupted | None:
        """What an outcome means where it can be neither retried nor waited for."""
        band = result.band if isinstance(result, bus.Fired) else None
        about = self.plan.about(result.source, band)
        match result.outcome:
            case Block(reason, code):
                return RunBlocked(str(reason), code=code, **about)
            case Retry(reason):
                return RunBlocked(str(reason), code="retry_not_supported", **about)
            case Escalate(reason, to):
                return RunEscalated(str(reason), code="escalated", to=to, **about)
            case Suspend(reason, role):
                return RunEscalated(str(reason), code="approval_required", to=role, **about)
        return None

    @property
    def uses_placeholders(self) -> bool:
        return self.plan.uses_placeholders or bool(self._state.placeholders)

    async def from_outside(self, value: Json, *, own: Json = None) -> Json:
        """What arrives, with no forged placeholder in it, and no value that has a placeholder.

        The placeholders that `own` holds were sent out by this run, and may come back.
        """
        if not self.uses_placeholders:
            return value
        if not self._state.is_played_back:
            value = escape(value, own=own)
        return await self._state.placeholders.conceal(value)

    async def from_handler(self, value: Json) -> Json:
        """The same for what a handler has guarded, which may quote what was guarded before."""
        if not self.uses_placeholders:
            return value
        texts = list(strings_in(value))
        own = [earlier for earlier in self._guarded if any(earlier in text for text in texts)]
        return await self.from_outside(value, own=own)

    def note_guarded(self, value: Json) -> None:
        if self.uses_placeholders:
            self._guarded.update(filter(NUMBERED.search, strings_in(value)))

    async def redacted(self, value: Json) -> Json:
        concealed = await self._state.placeholders.conceal(value)
        return await redact(concealed, self.plan.redactors, self._state.env)

    async def captured(self, value: Any) -> Json:
        """Content for the timeline and for spans: None, unless `capture_content` is on."""
        return await self.redacted(to_json(value)) if self.plan.captures else None
