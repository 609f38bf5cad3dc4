"""The RunContext that runners are given."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.context import ContextItem
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.hooks import EVENT_TYPES, Continue, HookEvent, InputEvent
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.ports import ModelProvider
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.contract.running import HookResult, TaskDefinition, ToolBackend
from harnessweaver.contract.tools import ToolCall, ToolResult, ToolSpec
from harnessweaver.engine.calls import emitting, models, retrieval, routing, stages, values
from harnessweaver.engine.lifecycle import resuming
from harnessweaver.engine.lifecycle.session import RunView, Session
from harnessweaver.engine.run.step import Scope, current_scope
from harnessweaver.engine.tools import turns
from harnessweaver.support.jsonsafe import to_json


class Context(RunView):
    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self._steps: dict[str, Context] = {}

    @property
    def scope(self) -> Scope:
        """For the gateway's runner, whose calls no other runner makes."""
        return self._scope

    @property
    def task(self) -> str | None:
        return self._run.env.task

    @property
    def definition(self) -> TaskDefinition:
        return self._run.plan.definition

    async def generate(
        self, request: ModelRequest, *, provider: ModelProvider | None = None
    ) -> ModelResponse:
        return await models.generate(self._scope, request, provider)

    async def call_tool(self, call: ToolCall, *, backend: ToolBackend | None = None) -> ToolResult:
        return (await turns.call_tools(self._scope, [call], backend))[0]

    async def call_tools(
        self, calls: Sequence[ToolCall], *, allowed: Collection[str] | None = None
    ) -> list[ToolResult]:
        if allowed is not None:
            self._run.calls.unoffered.update((c.id, c.name) for c in calls if c.name not in allowed)
        return await turns.call_tools(self._scope, calls)

    async def ask_ahead(self, call: ToolCall, *, backend: ToolBackend | None = None) -> None:
        await turns.ask_ahead(self._scope, call, backend)

    def complete_input(self, input: Json) -> Json:
        return stages.complete_input(self._run, input)

    async def check_input(self, value: Json) -> Json:
        return await stages.check_input(self._scope, value)

    async def check_output(self, output: Any, *, attempt: int = 0, may_repair: bool = True) -> Json:
        return await stages.check_output(self._scope, output, attempt, may_repair=may_repair)

    async def decide(self, request: DecisionRequest, *, default: str | None = None) -> Decision:
        return await routing.decide(self._scope, request, default)

    async def fetch_context(
        self, source: str, query: str, *, limit: int | None = None
    ) -> list[ContextItem]:
        return await retrieval.fetch(self._scope, source, query, limit)

    async def emit(self, hook: HookPoint | str, event: HookEvent) -> HookResult:
        point = HookPoint(hook)
        if not isinstance(event, EVENT_TYPES[point]):
            raise TypeError(f"The hook {point} takes a {EVENT_TYPES[point].__name__}.")
        if isinstance(event, InputEvent) and stages.is_admitted(self._run, to_json(event.input)):
            return HookResult(event, Continue())
        return await emitting.emit(self._run, point, event)

    def halt_on(self, result: HookResult) -> None:
        self._run.controls.halt_on(result)

    def set_resume_point(self, state: Json) -> None:
        if not self._scope.name and self._run.plan.runner_resumes:
            resuming.save(self._run, to_json(state))

    def take_resume_point(self) -> Json:
        return to_json(resuming.restore(self._run))

    def tool_specs(self, names: Iterable[str] | None = None) -> tuple[ToolSpec, ...]:
        """A tool that is disabled, or not for this tenant, isn't offered."""
        tools, tenant = self._run.plan.tools, self._run.env.tenant
        return tuple(
            tools[name].standard_offer if name in tools else ToolSpec(name=name)
            for name in (self.definition.tools if names is None else names)
            if name not in tools or (tools[name].rules.enabled and tools[name].serves(tenant))
        )

    def step(self, name: str) -> "Context":
        if name not in self._steps:
            self._steps[name] = Context(self._scope.within(name))
        return self._steps[name]

    def check_may_go_on(self) -> None:
        self._scope.check_may_go_on()

    def remember(self, make: Callable[[], Json], name: str | None = None) -> Json:
        return values.remember(self._scope, make, name)

    def prompt(self, ref: str, variables: JsonObject) -> str:
        return self._run.plan.spec.prompt(ref).render(variables)

    def session(self) -> Session:
        current_scope.set(self._scope)
        return Session(self._scope)

    def show_stream_to(self, reader: Callable[[str], None] | None) -> None:
        self._run.state.output.reader = reader
