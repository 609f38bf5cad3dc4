"""One connection to an MCP server, made on first use and made again after it breaks."""

import asyncio
import contextvars
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import ToolError
from harnessweaver.spec.model.manifest import McpServer
from harnessweaver.support.extras import require
from harnessweaver.support.outbound import headers_from_env, http_client

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

KEY_META = "harnessweaver/idempotency_key"
_MAX_PAGES = 100


class _Session:
    """Holds a client open in a task of its own: its cancel scopes must end where they began."""

    def __init__(self, server: McpServer, base_dir: Path) -> None:
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(
            self._hold(server, base_dir), context=contextvars.Context()
        )

    @property
    def alive(self) -> bool:
        return not self._task.done() and self._task.get_loop() is asyncio.get_running_loop()

    async def client(self) -> "Client":
        either: list[asyncio.Future[Any]] = [self._ready, self._task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._ready.done():
            return self._ready.result()
        failure = None if self._task.cancelled() else self._task.result()
        raise failure or ConnectionError()

    async def close(self) -> None:
        if self.alive:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _hold(self, server: McpServer, base_dir: Path) -> Exception | None:
        try:
            async with _open_client(server, base_dir) as client:
                self._ready.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:
            return error
        return None


@asynccontextmanager
async def _open_client(server: McpServer, base_dir: Path) -> AsyncIterator["Client"]:
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    async with AsyncExitStack() as stack:
        if server.url is not None:
            http = await stack.enter_async_context(http_client(httpx2.Timeout(None, connect=10)))
            try:
                http.headers.update(headers_from_env(server.headers_env))
            except LookupError as error:
                raise ToolError(f"The MCP server was not contacted. {error}") from None
            streams = streamable_http_client(
                server.url, http_client=http, keep_open_on_network_error=True
            )
        else:
            # The SDK passes on only a few basics, such as PATH and HOME, besides these.
            passed = {name: os.environ[name] for name in server.pass_env if name in os.environ}
            program, *arguments = server.command
            launch = StdioServerParameters(
                command=program, args=arguments, env=passed, cwd=base_dir
            )
            # The process's real stderr: a replacement may have no file descriptor to inherit.
            streams = stdio_client(launch, errlog=sys.__stderr__ or sys.stderr)
        # No cache: a stale listing would hide a changed definition.
        yield await stack.enter_async_context(Client(streams, cache=None))


class McpConnection:
    def __init__(self, server: McpServer, base_dir: Path) -> None:
        require("mcp", "mcp")
        self._server = server
        self._base_dir = base_dir
        self._session: _Session | None = None

    async def tools(self, timeout: float) -> list["Tool"]:
        """Every tool that the server offers now. Raises only ToolError."""
        try:
            async with asyncio.timeout(timeout):
                was_connected = self._session is not None
                try:
                    return await self._list()
                except Exception:
                    # The server may have restarted since, and listing twice does no harm.
                    if not was_connected:
                        raise
                    return await self._list()
        except Exception as error:
            raise self._unreachable(error) from None

    async def call(
        self, tool: str, arguments: JsonObject, key: str, timeout: float
    ) -> "CallToolResult":
        meta: Any = {KEY_META: key}
        async with self._connected() as client:
            return await client.call_tool(tool, arguments, read_timeout_seconds=timeout, meta=meta)

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    async def _list(self) -> list["Tool"]:
        tools: list[Tool] = []
        cursor = None
        async with self._connected() as client:
            for _ in range(_MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    return tools
        raise ToolError(f"The MCP server's list of tools goes on past {_MAX_PAGES} pages.")

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator["Client"]:
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        if self._session is None or not self._session.alive:
            self._session = _Session(self._server, self._base_dir)
        session = self._session
        try:
            client = await session.client()
        except Exception as error:
            raise self._unreachable(error) from None
        try:
            yield client
        except (ConnectionClosedError, SessionNotFoundError):
            if self._session is session:
                await self.aclose()
            raise

    def _unreachable(self, error: BaseException) -> ToolError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ToolError):
            return error
        setting = "url" if self._server.url else "command"
        return ToolError(
            f"The MCP server could not be reached ({type(error).__name__}). Check its {setting}."
        )
