"""One session with an MCP server: a process of ours, or a client of its URL."""

import asyncio
import contextvars
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx2

from harnessweaver.contract.errors import ToolError
from harnessweaver.engine.tools.transports.mcp_failures import Exchange, note_response
from harnessweaver.spec.model.manifest import McpServer
from harnessweaver.support.outbound import headers_from_env, http_client

if TYPE_CHECKING:
    from mcp import Client

# As a command's program, the interpreter that runs us. `python` on the PATH may be another one.
_OWN_PYTHON = "{python}"
# A handshake has a limit of its own, because it goes on when the call that began it times out.
_HANDSHAKE_SECONDS = 60
_CONNECT_SECONDS = 10
# The SDK's own limit is 1 MB, past which a call that worked would have an unknown outcome.
_MAX_EVENT_BYTES = 32 * 1024 * 1024


class Session:
    """Holds a client open in a task of its own: its cancel scopes must end where they began."""

    def __init__(self, server: McpServer, base_dir: Path) -> None:
        # How many requests are under way. A broken session is closed when the last of them ends.
        self.users = 0
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(
            self._hold(server, base_dir), context=contextvars.Context()
        )

    @property
    def alive(self) -> bool:
        return not self._task.done() and self._task.get_loop() is asyncio.get_running_loop()

    async def client(self) -> "Client":
        """Raises ToolError if the session could not be opened."""
        either: list[asyncio.Future[Any]] = [self._ready, self._task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._ready.done():
            return self._ready.result()
        failure = None if self._task.cancelled() else self._task.result()
        raise failure or ToolError("The connection to the MCP server was closed.")

    async def close(self) -> None:
        if self.alive:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _hold(self, server: McpServer, base_dir: Path) -> ToolError | None:
        with Exchange(server) as handshake:
            try:
                async with _open_client(server, base_dir) as client:
                    handshake.stop_listening()
                    self._ready.set_result(client)
                    await asyncio.Event().wait()
            except Exception as error:
                return handshake.as_tool_error(error)
        return None


@asynccontextmanager
async def _open_client(server: McpServer, base_dir: Path) -> AsyncIterator["Client"]:
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    async with AsyncExitStack() as stack:
        if server.url is not None:
            timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
            http = await stack.enter_async_context(http_client(timeout))
            http.event_hooks = {"response": [note_response]}
            try:
                http.headers.update(headers_from_env(server.headers_env))
            except LookupError as error:
                raise ToolError(f"The MCP server was not contacted. {error}") from None
            streams = streamable_http_client(
                server.url,
                http_client=http,
                keep_open_on_network_error=True,
                max_sse_event_size=_MAX_EVENT_BYTES,
            )
        else:
            # The SDK passes on only a few basics, such as PATH and HOME, besides these.
            passed = {name: os.environ[name] for name in server.pass_env if name in os.environ}
            program, *arguments = server.command
            program = sys.executable if program == _OWN_PYTHON else program
            launch = StdioServerParameters(
                command=program, args=arguments, env=passed, cwd=base_dir
            )
            # The process's real stderr: a replacement may have no file descriptor to inherit.
            streams = stdio_client(launch, errlog=sys.__stderr__ or sys.stderr)
        client = Client(
            streams,
            # A stale listing would hide a changed definition.
            cache=None,
            read_timeout_seconds=_HANDSHAKE_SECONDS,
            # A call that the server says it has made is made, whatever the shape of its result.
            validate_tool_results=False,
        )
        yield await stack.enter_async_context(client)
