"""A connection to an MCP server. Its session is opened on first use, and anew after it breaks."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import ToolError
from harnessweaver.engine.tools.transports.base import Delivery
from harnessweaver.engine.tools.transports.mcp_failures import Exchange
from harnessweaver.engine.tools.transports.mcp_session import Session
from harnessweaver.spec.model.manifest import McpServer
from harnessweaver.support.extras import require

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

KEY_META = "harnessweaver/idempotency_key"
# The pauses before each further try at listing. The first suits a server that has restarted.
RETRY_SECONDS = (0, 0.5, 2)
_MAX_PAGES = 100


class SessionForgotten(Exception):
    """The server turned a call away because it no longer knows the session, which is now closed."""

    def __init__(self, refusal: ToolError) -> None:
        self.refusal = refusal


class McpConnection:
    def __init__(self, server: McpServer, base_dir: Path) -> None:
        require("mcp", "mcp")
        self._server = server
        self._base_dir = base_dir
        self._session: Session | None = None
        self._listing = asyncio.Lock()
        # How many listings have begun, and the latest that ended, with its number.
        self._begun = 0
        self._latest: tuple[int, list[Tool]] = (0, [])

    async def tools(self, timeout: float) -> list["Tool"]:
        """Every tool that the server offers now. Raises only ToolError."""
        failure = ToolError(f"The MCP server did not list its tools within {timeout:g} s.")
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for pause in (0, *RETRY_SECONDS):
                    await asyncio.sleep(pause)
                    try:
                        return await self._shared_list()
                    except ToolError as error:
                        failure = error
                    if not failure.retryable:
                        break
        raise failure

    async def call(
        self, tool: str, arguments: JsonObject, key: str, timeout: float, delivery: Delivery
    ) -> "CallToolResult":
        """Raises ToolError or SessionForgotten if nothing happened, and else UnknownOutcome."""
        meta: Any = {KEY_META: key}
        exchange = Exchange(self._server)
        try:
            async with self._connected(exchange) as client:
                delivery.started = True
                return await client.call_tool(tool, arguments, timeout, meta=meta)
        except ToolError:
            raise
        except Exception as error:
            failure = exchange.outcome_of_call(error)
        if isinstance(failure, ToolError) and exchange.session_is_forgotten:
            raise SessionForgotten(failure)
        raise failure

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    async def _shared_list(self) -> list["Tool"]:
        """Callers share a listing, but only one that began after they asked, so none is stale."""
        earlier = self._begun
        async with self._listing:
            if self._latest[0] <= earlier:
                self._begun += 1
                self._latest = (self._begun, await self._list())
            return self._latest[1]

    async def _list(self) -> list["Tool"]:
        tools: list[Tool] = []
        cursor = None
        for _ in range(_MAX_PAGES):
            exchange = Exchange(self._server)
            try:
                async with self._connected(exchange) as client:
                    page = await client.list_tools(cursor=cursor)
            except Exception as error:
                raise exchange.as_tool_error(error) from None
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise ToolError(f"The MCP server's list of tools goes on past {_MAX_PAGES} pages.")

    @asynccontextmanager
    async def _connected(self, exchange: Exchange) -> AsyncIterator["Client"]:
        from mcp.shared.exceptions import ConnectionClosedError

        if self._session is None or not self._session.alive:
            self._session = Session(self._server, self._base_dir)
        session = self._session
        session.users += 1
        try:
            client = await session.client()
            with exchange:
                yield client
        except Exception as error:
            is_broken = isinstance(error, ConnectionClosedError) or exchange.session_is_forgotten
            if is_broken and self._session is session:
                self._session = None
            raise
        finally:
            # Closing under another run's call would leave that call's outcome unknown.
            session.users -= 1
            if session is not self._session and not session.users:
                await session.close()
