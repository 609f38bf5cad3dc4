"""What the runtime hands to runners and adapters."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.clock import Clock
from harnessweaver.contract.context import ContextItem
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.envelope import Envelope, Principal
from harnessweaver.contract.hooks import HookEvent, Outcome
from harnessweaver.contract.models import Message, ModelRequest, ModelResponse
from harnessweaver.contract.ports import ModelProvider
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.contract.runs import TraceEvent
from harnessweaver.contract.tools import ToolCall, ToolResult, ToolSpec

# Executes a tool that the runner itself holds, given the arguments that the governor let through.
ToolBackend: TypeAlias = Callable[[JsonObject], Awaitable[Json]]


@dataclass(frozen=True, slots=True)
class TaskDefinition:
    """What the spec says about the task that is running."""

    model: str | None = None
    prompt: str | None = None
    tools: tuple[str, ...] = ()
    input_type: Any = None
    output_schema: JsonObject | None = None


@dataclass(frozen=True, slots=True)
class HookResult:
    """The strongest outcome of a hook, who gave it, and the event as the chain left it."""

    event: Any
    outcome: Outcome
    source: str | None = None


class RunContext(Protocol):
    """A runner's only way out. Every call is governed, and journaled so that it happens once."""

    @property
    def envelope(self) -> Envelope: ...

    @property
    def clock(self) -> Clock: ...

    @property
    def run_id(self) -> str: ...

    @property
    def task(self) -> str | None: ...

    @property
    def definition(self) -> TaskDefinition: ...

    @property
    def trace(self) -> Sequence[TraceEvent]: ...

    async def generate(
        self, request: ModelRequest, *, provider: ModelProvider | None = None
    ) -> ModelResponse: ...

    async def history(self) -> list[Message]:
        """The earlier turns of the run's thread, oldest first, as the guards left them."""

    async def call_tool(
        self, call: ToolCall, *, backend: ToolBackend | None = None
    ) -> ToolResult: ...

    async def call_tools(
        self, calls: Sequence[ToolCall], *, allowed: Collection[str] | None = None
    ) -> list[ToolResult]:
        """Run one turn's calls in order; those that need a person all become requests at once.

        With `allowed`, a call of any other tool is blocked unless the task lists that tool.
        """

    async def ask_ahead(self, call: ToolCall, *, backend: ToolBackend | None = None) -> None:
        """In place of `call_tool`, once an earlier call waits: only open this one's request."""

    def complete_input(self, input: Json) -> Json:
        """The input with its secrets and excluded fields: for the app's code, not for a model."""

    async def check_input(self, value: Json) -> Json:
        """Return the value as the input stage left it."""

    async def check_output(self, output: Any, *, attempt: int = 0) -> Json:
        """Return the output as its stage left it.

        Raises ValidationFailed, whose message is meant for the model, while a repair is allowed.
        """

    async def decide(self, request: DecisionRequest) -> Decision: ...

    async def fetch_context(self, source: str, query: str) -> list[ContextItem]: ...

    async def emit(self, hook: HookPoint | str, event: HookEvent) -> HookResult: ...

    def halt_on(self, result: HookResult) -> None: ...

    def set_resume_point(self, state: Json) -> None: ...

    def tool_specs(self, names: Iterable[str] | None = None) -> tuple[ToolSpec, ...]: ...

    def step(self, name: str) -> "RunContext":
        """A context for work that runs beside other work. If it waits, the others may go on."""

    def check_may_go_on(self) -> None:
        """Raise the halt or suspension of this context again, in case a handler swallowed it."""

    def remember(self, make: Callable[[], Json], name: str | None = None) -> Json:
        """Call `make` once in the run's life; after a wait or a crash, return the same value.

        A value with a `name` is found again even if it moves to another step.
        """

    def prompt(self, ref: str, variables: JsonObject) -> str: ...

    def session(self) -> Any:
        """The Session of this context, for runners that call a user's handler."""


@runtime_checkable
class Runner(Protocol):
    async def execute(self, ctx: RunContext, input: Json, resume: Json) -> Any: ...


class AdapterBinding(Protocol):
    @property
    def harness(self) -> Any: ...

    @property
    def task(self) -> str | None: ...

    @property
    def principal(self) -> Principal: ...

    @property
    def tenant(self) -> str: ...

    async def generate(
        self,
        request: ModelRequest,
        provider: ModelProvider,
        *,
        on_text: Callable[[str], None] | None = None,
    ) -> ModelResponse:
        """Govern one model call as a recorded run: input, model and output stages included.

        `on_text` gets a streamed answer's text as the guards release it, unless it is buffered.
        """

    async def govern(self, work: Callable[[RunContext], Awaitable[Any]]) -> Any:
        """Call `work` inside one recorded run that can't be resumed. A halt is raised."""


@runtime_checkable
class Adapter(Protocol):
    def bind(self, target: Any, binding: AdapterBinding) -> Any: ...


@dataclass(frozen=True, slots=True)
class AdapterSample:
    """For the conformance suite: a target to bind, and one call to make on its stand-in."""

    target: Any
    call: Callable[[Any], Any]
