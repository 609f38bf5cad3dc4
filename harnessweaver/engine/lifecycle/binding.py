"""What an adapter is bound to: it turns a foreign client's calls into recorded runs."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from harnessweaver.contract.enums import Role
from harnessweaver.contract.envelope import Principal
from harnessweaver.contract.models import Message, ModelRequest, ModelResponse
from harnessweaver.contract.ports import ModelProvider
from harnessweaver.contract.running import RunContext
from harnessweaver.engine.lifecycle.context import Context
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.lifecycle.starting import Start
from harnessweaver.support.jsonsafe import as_text

_STAGES = {Role.USER: "input", Role.TOOL: "tool_result"}


@dataclass(frozen=True)
class Binding:
    harness: Any
    task: str | None
    principal: Principal
    tenant: str
    _runtime: Runtime

    async def generate(
        self,
        request: ModelRequest,
        provider: ModelProvider,
        *,
        on_text: Callable[[str], None] | None = None,
    ) -> ModelResponse:
        async with self._inline() as context:
            context.show_stream_to(on_text)
            messages = tuple([await _guarded(context, message) for message in request.messages])
            guarded = request.model_copy(update={"messages": messages})
            response = await context.generate(guarded, provider=provider)
            answer = response.as_message().content
            if response.tool_calls:
                text = answer and await context.session().guard("output", answer)
            else:
                text = as_text(await context.check_output(answer, may_repair=False))
        if text == answer:
            return response
        return response.model_copy(update={"text": text, "output": None})

    async def govern(self, work: Callable[[RunContext], Awaitable[Any]]) -> Any:
        async with self._inline() as context:
            return await work(context)

    def _inline(self) -> AbstractAsyncContextManager[Context]:
        return self._runtime.inline(Start(self.task, None, self.principal, self.tenant))


async def _guarded(context: Context, message: Message) -> Message:
    if message.role not in _STAGES:
        return message
    content = await context.session().guard(_STAGES[message.role], message.content)
    return message.model_copy(update={"content": as_text(content)})
