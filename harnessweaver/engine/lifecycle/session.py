"""The Session that a handler, or code inside `harness.session()`, works with."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import Any
from uuid import UUID, uuid4

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.clock import Clock
from harnessweaver.contract.context import ContextItem
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import ToolError, ValidationFailed
from harnessweaver.contract.hooks import STAGE_HOOKS
from harnessweaver.contract.models import Message, ModelRequest
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.contract.runs import RunResult, TraceEvent
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.calls import models, retrieval, routing, stages, values, waiting
from harnessweaver.engine.calls.memories import SessionMemory
from harnessweaver.engine.lifecycle.children import run_child
from harnessweaver.engine.lifecycle.starting import Start
from harnessweaver.engine.run.step import Scope
from harnessweaver.engine.tools.messages import message_in, shown_message
from harnessweaver.engine.tools.turns import call_tools
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.withheld import Withheld, completed

_data_type_of_class = lru_cache(maxsize=256)(DataType.of)


class RunView:
    """What both a Session and a RunContext tell of their run."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._run = scope.run

    @property
    def run_id(self) -> str:
        return self._run.id

    @property
    def envelope(self) -> Envelope:
        return self._run.env

    @property
    def clock(self) -> Clock:
        return self._run.host.clock

    @property
    def trace(self) -> Sequence[TraceEvent]:
        return tuple(self._run.timeline.trace)

    async def history(self) -> list[Message]:
        """The earlier turns of the run's thread, oldest first, as the guards left them."""
        messages = self._run.state.history
        self._run.controls.note_guarded([message.content for message in messages])
        return list(messages)


class Session(RunView):
    """Every call is governed and journaled. One that a control stops raises a RunInterrupted."""

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self.memory = SessionMemory(scope)

    async def generate(
        self,
        *,
        prompt: str | None = None,
        messages: Iterable[Message | Mapping[str, Any]] = (),
        model: str | None = None,
        output: Any = None,
        stream: bool = False,
        temperature: float | None = None,
        max_tokens: int | None = None,
        allow_truncated: bool = False,
        **variables: Any,
    ) -> Any:
        """The answer's text, or with `output`, the parsed value, repaired if need be."""
        turns = self._scope.conversations.read(messages or ())
        prompt = prompt or (None if turns else self._run.plan.definition.prompt)
        if "tools" in variables and not (prompt and self._has_field(prompt, "tools")):
            raise ValidationFailed(
                "generate() offers the model no tools, and the prompt has no {tools} field. Call "
                "them with s.tool(), or let the model call them in a task with the direct runner."
            )
        if prompt:
            turns.append(Message.user(self.prompt(prompt, **variables)))
        if not turns:
            raise ValidationFailed("generate() needs a prompt reference or messages.")
        wanted = None if output in (None, str) else _data_type(output)
        settings = {"temperature": temperature, "max_tokens": max_tokens}
        settings["allow_truncated"] = allow_truncated or None
        attempt = 0
        while True:
            request = ModelRequest(
                alias=model,
                messages=tuple(turns),
                output_schema=wanted.schema if wanted else None,
                stream=stream,
                temperature=temperature,
                max_tokens=max_tokens,
                allow_truncated=allow_truncated,
            )
            response = await models.generate(self._scope, request, settings=settings)
            answer = response.as_message().content
            if wanted is None:
                return answer
            try:
                return wanted.rebuild(wanted.from_answer(answer))
            except ValidationFailed as error:
                why = error.message
            # Remembered, so that a later pass doesn't put the repair on the timeline again.
            repair = partial(stages.request_repair, self._run, why, attempt, "validation")
            values.remember(self._scope, repair)
            turns += response.repair_turn(why)
            attempt += 1

    def _has_field(self, ref: str, name: str) -> bool:
        return name in self._run.plan.spec.prompt(ref).variables

    def prompt(self, ref: str, /, **variables: Any) -> str:
        return self._run.plan.spec.prompt(ref).render(variables)

    async def tool(self, name: str, /, **arguments: Any) -> Json:
        """The tool's output. Raises ToolError if it failed, or was rejected under `continue`."""
        call = ToolCall(id=f"call_{self._run.state.progress.calls}", name=name, arguments=arguments)
        [result] = await call_tools(self._scope, [call])
        if result.is_error:
            said = result.output if isinstance(result.output, dict) else {}
            kind = str(said.get("error", "an error"))
            why = await shown_message(self._run, message_in(result.output))
            ending = f": {why}" if why else "."
            raise ToolError(f"The tool {name} failed with {kind}{ending}", tool=name, error=kind)
        return to_json(result.output)

    async def decide(
        self,
        router: str,
        *,
        text: str | None = None,
        options: Iterable[str] = (),
        state: JsonObject | None = None,
        default: str | None = None,
    ) -> Decision:
        request = DecisionRequest(
            router=router, text=text, options=tuple(options or ()), state=to_json(state or {})
        )
        return await routing.decide(self._scope, request, default)

    async def guard(self, stage: str, content: Any) -> Json:
        """The content as that stage's guards leave it."""
        if stage not in STAGE_HOOKS:
            raise ValueError(f"{stage!r} is not a stage. Use one of: {', '.join(STAGE_HOOKS)}.")
        if stage == "input":
            return await stages.check_input(self._scope, content)
        return await stages.guard_only(self._scope, stage, content)

    async def validate(self, stage: str, value: Any) -> Any:
        """Put a value through the task's type and the whole stage: `input` or `output`."""
        scope, plan = self._scope, self._run.plan
        withheld: list[Withheld] = []
        if stage == "output":
            kind = plan.output_type
            checked = await stages.check_output(scope, value, may_repair=False, is_final=False)
        elif stage == "input":
            kind = plan.input_type
            shown, withheld = kind.accept(value) if kind else (value, [])
            checked = await stages.check_input(scope, shown)
        else:
            raise ValueError(f"{stage!r} can't be validated. Use 'input' or 'output'.")
        is_instance = kind is not None and type(value) is kind.python
        return kind.rebuild(completed(checked, withheld)) if kind and is_instance else checked

    def context(self, name: str) -> "ContextSource":
        return ContextSource(self._scope, name)

    async def run(self, task: str, input: Any = None) -> RunResult:
        """Run a task as a child: same tenant, principal and baseline, on what budget is left."""
        return await run_child(self._run.host, self._scope, Start(task, input))

    async def ask(
        self,
        question: str,
        answer: Any = str,
        *,
        role: str | None = None,
        timeout: timedelta | str | float | None = None,
    ) -> Any:
        """Wait for a value of the type `answer`, from `role` or else from whoever started the run.

        Raises RunEscalated, with the cause `approval_timeout`, if none comes within `timeout`.
        """
        return await waiting.ask(self._scope, question, _data_type(answer), role, timeout)

    async def sleep(
        self, duration: timedelta | str | float | None = None, *, until: datetime | None = None
    ) -> None:
        """Wait, holding no process, for a duration such as "2d" or until an aware datetime."""
        await waiting.sleep(self._scope, duration, until)

    async def now(self, name: str | None = None) -> datetime:
        """The time at which this call was first made. `name` tells parallel tasks' calls apart."""
        moment = await values.draw(self._scope, "now", name, lambda: self.clock.now().isoformat())
        return datetime.fromisoformat(moment)

    async def random(self, name: str | None = None) -> float:
        """A number from 0 up to 1, the same on every pass."""
        return float(await values.draw(self._scope, "random", name, secrets.SystemRandom().random))

    async def uuid(self, name: str | None = None) -> UUID:
        """A random UUID, the same on every pass."""
        return UUID(await values.draw(self._scope, "uuid", name, lambda: str(uuid4())))

    async def step(self, name: str, function: Callable[..., Any], /, *args: Any) -> Json:
        """What `function(*args)` returned, as JSON. Later passes get that without calling it.

        It is for the handler's own reads. A crash may repeat it, so a write belongs in a tool.
        """
        return await values.own_step(self._scope, name, function, *args)


class ContextSource:
    def __init__(self, scope: Scope, name: str) -> None:
        self._scope = scope
        self._name = name

    async def fetch(self, query: str, *, limit: int | None = None) -> list[ContextItem]:
        return await retrieval.fetch(self._scope, self._name, query, limit)

    async def check(self, items: Iterable[ContextItem | Mapping[str, Any]]) -> list[ContextItem]:
        """Put items that the app retrieved itself through the source's ACL check and guards."""
        given = [ContextItem.model_validate(item) for item in items]
        return await retrieval.check(self._scope, self._name, given)


def _data_type(output: Any) -> DataType:
    return DataType.of(output) if isinstance(output, dict) else _data_type_of_class(output)
