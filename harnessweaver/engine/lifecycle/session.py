"""The Session that a handler, or code inside `harness.session()`, works with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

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
from harnessweaver.engine.calls import retrieval, stages
from harnessweaver.engine.calls.memories import SessionMemory
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.jsonsafe import to_json

if TYPE_CHECKING:
    from harnessweaver.engine.lifecycle.context import Context

_data_type_of_class = lru_cache(maxsize=256)(DataType.of)


class Session:
    """Every call is governed and journaled. One that a control stops raises a RunInterrupted."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.memory = SessionMemory(context)

    @property
    def run_id(self) -> str:
        return self._context.run_id

    @property
    def envelope(self) -> Envelope:
        return self._context.envelope

    @property
    def clock(self) -> Clock:
        return self._context.clock

    @property
    def trace(self) -> Sequence[TraceEvent]:
        return self._context.trace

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
        **variables: Any,
    ) -> Any:
        """The answer's text, or with `output`, the parsed value, repaired if need be."""
        turns = [Message.model_validate(message) for message in messages or ()]
        if prompt := prompt or (None if turns else self._context.definition.prompt):
            turns.append(Message.user(self.prompt(prompt, **variables)))
        if not turns:
            raise ValidationFailed("generate() needs a prompt reference or messages.")
        wanted = None if output in (None, str) else _data_type(output)
        attempt = 0
        while True:
            request = ModelRequest(
                alias=model,
                messages=tuple(turns),
                output_schema=wanted.schema if wanted else None,
                stream=stream,
                temperature=temperature,
                max_tokens=max_tokens,
            )
            response = await self._context.generate(request)
            answer = response.as_message().content
            if wanted is None:
                return answer
            try:
                return wanted.parse(wanted.from_answer(answer))
            except ValidationFailed as error:
                run, why = self._context.run, error.message
            self._context.remember(partial(stages.request_repair, run, why, attempt, "validation"))
            turns += response.repair_turn(why)
            attempt += 1

    def prompt(self, ref: str, /, **variables: Any) -> str:
        return self._context.prompt(ref, variables)

    async def tool(self, name: str, /, **arguments: Any) -> Json:
        """The tool's output. Raises ToolError if it failed, or was rejected under `continue`."""
        call = ToolCall(id=f"call_{self._context.lane.counter}", name=name, arguments=arguments)
        result = await self._context.call_tool(call)
        if result.is_error:
            said = result.output if isinstance(result.output, dict) else {}
            kind = str(said.get("error", "an error"))
            raise ToolError(f"The tool {name} failed with {kind}.", tool=name, error=kind)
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
        return await self._context.decide(request, default=default)

    async def guard(self, stage: str, content: Any) -> Json:
        """The content as that stage's guards leave it."""
        if stage not in STAGE_HOOKS:
            raise ValueError(f"{stage!r} is not a stage. Use one of: {', '.join(STAGE_HOOKS)}.")
        if stage == "input":
            return await self._context.check_input(content)
        slot = self._context.slot("guard", stage, content)
        if not slot.done:
            with slot:
                slot.record("guarded", await stages.guard_only(slot.run, stage, to_json(content)))
        return to_json(slot.replay())

    async def validate(self, stage: str, value: Any) -> Any:
        """Put a value through the task's type and the whole stage: `input` or `output`."""
        plan = self._context.run.plan
        if stage == "output":
            kind, checked = (
                plan.output_type,
                await self._context.check_output(value, may_repair=False),
            )
        elif stage == "input":
            kind = plan.input_type
            checked = await self._context.check_input(kind.check(value) if kind else value)
        else:
            raise ValueError(f"{stage!r} can't be validated. Use 'input' or 'output'.")
        is_instance = kind is not None and type(value) is kind.python
        return kind.parse(checked) if kind and is_instance else checked

    def context(self, name: str) -> ContextSource:
        return ContextSource(self._context, name)

    async def run(self, task: str, input: Any = None) -> RunResult:
        """Run a task as a child: same tenant, principal and baseline, on what budget is left."""
        return await self._context.run.runtime.run_child(self._context, task, input)


class ContextSource:
    def __init__(self, context: Context, name: str) -> None:
        self._context = context
        self._name = name

    async def fetch(self, query: str, *, limit: int | None = None) -> list[ContextItem]:
        return await self._context.fetch_context(self._name, query, limit=limit)

    async def check(self, items: Iterable[ContextItem | Mapping[str, Any]]) -> list[ContextItem]:
        """Put items that the app retrieved itself through the source's ACL check and guards."""
        given = [ContextItem.model_validate(item) for item in items]
        slot = self._context.slot("context", self._name, [item.id for item in given])
        return await retrieval.retrieve(slot, self._name, given=given)


def _data_type(output: Any) -> DataType:
    return DataType.of(output) if isinstance(output, dict) else _data_type_of_class(output)
