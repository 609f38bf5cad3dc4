"""Hands each notice to a function of the app's."""

import asyncio
import inspect
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from harnessweaver import ApprovalRequest, Envelope, RunResult, provider
from harnessweaver.kit import SpecReference, signature_error


class CallbackConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    handler: SpecReference = Field(validation_alias=AliasChoices("handler", "callback"))

    @field_validator("handler")
    @classmethod
    def _must_be_callable(cls, handler: Any) -> Any:
        if not callable(handler):
            raise ValueError('The handler must be a function, named as "module:function"')
        return handler


@provider(
    port="ApprovalChannel",
    name="callback",
    config=CallbackConfig,
    sample={"handler": lambda subject, env: None},
)
class CallbackChannel:
    """Calls `handler(request or result, env)`. It may be sync, and may leave `env` out."""

    def __init__(self, config: CallbackConfig) -> None:
        self._handler = config.handler
        self._takes_env = signature_error(self._handler, None, None) is None

    async def notify(self, request: ApprovalRequest, env: Envelope) -> None:
        await self._call(request, env)

    async def run_ended(self, result: RunResult, env: Envelope) -> None:
        await self._call(result, env)

    async def _call(self, subject: ApprovalRequest | RunResult, env: Envelope) -> None:
        arguments = (subject, env) if self._takes_env else (subject,)
        if inspect.iscoroutinefunction(self._handler):
            returned = self._handler(*arguments)
        else:
            returned = await asyncio.to_thread(self._handler, *arguments)
        if inspect.isawaitable(returned):
            await returned
