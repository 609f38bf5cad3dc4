"""The RunContext that runners are given."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.clock import Clock
from harnessweaver.contract.context import ContextItem
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.hooks import EVENT_TYPES, Continue, HookEvent, InputEvent
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.ports import ModelProvider
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.contract.running import HookResult, TaskDefinition, ToolBackend
from harnessweaver.contract.runs import TraceEvent
from harnessweaver.contract.tools import ToolCall, ToolResult, ToolSpec
from harnessweaver.engine.calls import emitting, modelcalls, retrieval, routing, stages
from harnessweaver.engine.controls import bus
from harnessweaver.engine.lifecycle.session import Session
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.slot import Slot
from harnessweaver.engine.state.journal import Lane
from harnessweaver.engine.tools import toolcalls
from harnessweaver.support.jsonsafe import digest_of, to_json

# The context whose code is executing, so that a run started from there becomes its child.
current_context: ContextVar["Context | None"] = ContextVar("current_context", default=None)


class Context:
    def __init__(self, run: Run, lane: Lane | None = None) -> None:
        self.run = run
        self.lane = lane or Lane("", asyncio.current_task())
        self._conversation = modelcalls.ConversationDigest()
        self._steps: dict[str, Context] = {}

    @property
    def envelope(self) -> Envelope:
        return self.run.env

    @property
    def clock(self) -> Clock:
        return self.run.runtime.clock

    @property
    def run_id(self) -> str:
        return self.run.id

    @property
    def task(self) -> str | None:
        return self.run.env.task

    @property
    def definition(self) -> TaskDefinition:
        return self.run.plan.definition

    @property
    def trace(self) -> Sequence[TraceEvent]:
        return tuple(self.run.timeline.trace)

    def slot(self, *call: Any) -> Slot:
        """The next place, for the call that these values describe."""
        return Slot(self.run, self.lane, digest_of(to_json(call)))

    async def generate(
        self, request: ModelRequest, *, provider: ModelProvider | None = None
    ) -> ModelResponse:
        slot = Slot(self.run, self.lane, self._conversation.of(request.messages))
        return await modelcalls.generate(slot, request, provider)

    async def call_tool(self, call: ToolCall, *, backend: ToolBackend | None = None) -> ToolResult:
        return (await toolcalls.call_tools(self.run, self.lane, [call], backend))[0]

    async def call_tools(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        return await toolcalls.call_tools(self.run, self.lane, calls)

    async def ask_ahead(self, call: ToolCall, *, backend: ToolBackend | None = None) -> None:
        slot, call = toolcalls.slot_for(self.run, self.lane, call)
        await toolcalls.ask_ahead(slot, call, has_backend=backend is not None)

    def _is_admitted(self, value: Json) -> bool:
        """Whether this is the task's input, which passed its stage before the runner began."""
        return self.run.stored.resumable and value == self.run.input

    async def check_input(self, value: Json) -> Json:
        value = to_json(value)
        if self._is_admitted(value):
            return value
        slot = self.slot("input", value)
        if not slot.done:
            with slot:
                slot.record("input", await stages.guard_input(self.run, value))
        return to_json(slot.replay())

    async def check_output(self, output: Any, *, attempt: int = 0, may_repair: bool = True) -> Json:
        slot = Slot(self.run, self.lane, stages.output_digest(attempt))
        return await stages.check_output(slot, output, attempt, may_repair=may_repair)

    async def decide(self, request: DecisionRequest, *, default: str | None = None) -> Decision:
        return await routing.decide(self.slot("decision", request), request, default)

    async def fetch_context(
        self, source: str, query: str, *, limit: int | None = None
    ) -> list[ContextItem]:
        slot = self.slot("context", source, query, limit)
        return await retrieval.retrieve(slot, source, query=query, limit=limit)

    async def emit(self, hook: HookPoint | str, event: HookEvent) -> HookResult:
        point = HookPoint(hook)
        if not isinstance(event, EVENT_TYPES[point]):
            raise TypeError(f"The hook {point} takes a {EVENT_TYPES[point].__name__}.")
        if isinstance(event, InputEvent) and self._is_admitted(to_json(event.input)):
            return HookResult(event, Continue())
        return await emitting.emit(self.run, point, event)

    def halt_on(self, result: HookResult) -> None:
        bus.halt_on(self.run, result)

    def set_resume_point(self, state: Json) -> None:
        lane = self.lane
        # A runner may also save its state as it learns that it must wait.
        counter = lane.counter if lane.suspension is None else lane.suspended_at
        if not lane.path and self.run.plan.runner_resumes:
            self.run.progress.resume_point = [to_json(state), counter, lane.forks]

    def take_resume_point(self) -> Json:
        """The runner's saved state, with the journal wound forward to the moment it was saved."""
        if self.run.progress.resume_point is None:
            return None
        state, self.lane.counter, self.lane.forks = self.run.progress.resume_point
        self.lane.may_skip = True
        return to_json(state)

    def tool_specs(self, names: Iterable[str] | None = None) -> tuple[ToolSpec, ...]:
        """A tool that is disabled, or not for this tenant, isn't offered."""
        tools, tenant = self.run.plan.tools, self.run.env.tenant
        return tuple(
            tools[name].offer if name in tools else ToolSpec(name=name)
            for name in (self.definition.tools if names is None else names)
            if name not in tools or (tools[name].rules.enabled and tools[name].serves(tenant))
        )

    def step(self, name: str) -> "Context":
        if name not in self._steps:
            path = f"{self.lane.path}/{quote(name, safe='').replace('~', '%7E')}"
            # No parent: a step that waits doesn't keep its runner from starting others.
            self._steps[name] = Context(self.run, Lane(path, asyncio.current_task()))
        return self._steps[name]

    def check_may_go_on(self) -> None:
        self.run.check_not_halted()
        if self.lane.suspension is not None:
            raise self.lane.suspension

    def remember(self, make: Callable[[], Json]) -> Json:
        slot = self.slot("remember")
        if not slot.done:
            with slot:
                slot.record("remembered", to_json(make()))
        return to_json(slot.replay())

    def prompt(self, ref: str, variables: JsonObject) -> str:
        return self.run.plan.spec.prompt(ref).render(variables)

    def session(self) -> Session:
        current_context.set(self)
        return Session(self)
