"""The ASGI application for /gateway/APP/TASK/DOOR."""

import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

from dashboard.core.asgi import Message, Receive, Send
from dashboard.gateway.callers import admit
from dashboard.gateway.door import Door
from dashboard.gateway.exchange import PREFIX, ClientLeft, Exchange
from dashboard.gateway.mcp_door import McpDoor
from dashboard.gateway.model_door.door import ModelDoor
from dashboard.gateway.refusals import Refusal
from dashboard.gateway.tool_door import ToolDoor
from dashboard.gateway.unmanifested import OfferedToolsDoor
from harnessweaver.errors import HarnessError

logger = logging.getLogger(__name__)

# By the first part of the path after the task.
DOORS: dict[str, type[Door]] = {
    "mcp": McpDoor,
    "offered-tools": OfferedToolsDoor,
    "tools": ToolDoor,
    "v1": ModelDoor,
}

# An app's name may hold a slash.
_ADDRESS = re.compile(rf"{PREFIX}(.+?)/([^/]+)/(({'|'.join(DOORS)})(?:/.*?)??)/?")
_NO_DOOR = "The gateway has no such door. Under /gateway/APP/TASK/ are mcp, tools/NAME and v1/."
_OUR_FAULT = "The gateway failed. The server's log has the cause."


class Gateway:
    """Answers under /gateway/, and passes every other request on."""

    def __init__(self, application: Callable[..., Awaitable[None]]) -> None:
        self.application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith(PREFIX):
            return await self.application(scope, receive, send)
        with closing(Exchange(scope, receive, send)) as exchange, suppress(ClientLeft):
            if (address := _ADDRESS.fullmatch(scope["path"])) is None:
                return await exchange.respond(404, Refusal(404, "not_found", _NO_DOOR).as_problem())
            app, task, path, name = address.groups()
            door = DOORS[name](exchange, path)
            try:
                await _serve(door, app, task)
            except Refusal as refusal:
                await door.refuse(refusal)
            except ClientLeft:
                raise
            except Exception:
                logger.exception("The gateway's %s door failed.", name)
                await door.refuse(Refusal(500, "internal", _OUR_FAULT))


async def _serve(door: Door, app: str, task: str) -> None:
    try:
        await door.serve(await admit(door.exchange, app, task))
    except HarnessError as error:
        raise Refusal.of(error) from None
