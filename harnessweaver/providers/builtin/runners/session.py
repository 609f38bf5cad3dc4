"""The `session` runner: the app's own function, given a Session."""

from typing import Any

from harnessweaver import HookPoint, Message, RunContext, runner
from harnessweaver.kit import Frozen, Json
from harnessweaver.providers.builtin.runners.handlers import Handler, input_for


class SessionConfig(Frozen):
    handler: Handler


async def sample_handler(session: Any, input: Json) -> Any:
    await session.tool("lookup", query=input)
    return await session.generate(messages=[Message.user(str(input))])


@runner(
    "session",
    reaches=HookPoint,
    config=SessionConfig,
    resumable=True,
    sample={"handler": sample_handler},
)
class SessionRunner:
    def __init__(self, config: SessionConfig) -> None:
        self._handler = config.handler

    async def execute(self, ctx: RunContext, input: Json, resume: Json) -> Any:
        return await self._handler(ctx.session(), input_for(self._handler, ctx, input))
