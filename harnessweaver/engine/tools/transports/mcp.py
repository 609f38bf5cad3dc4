"""Tools that live on an MCP server."""

from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import ToolError
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.engine.tools.transports.base import (
    Delivery,
    Transport,
    UnknownOutcome,
    require_network,
)
from harnessweaver.engine.tools.transports.mcp_connection import McpConnection
from harnessweaver.spec.model.manifest import ToolManifest

if TYPE_CHECKING:
    from mcp.types import CallToolResult, Tool

    from harnessweaver.spec import EffectiveSpec

# A spec's tools share one connection to each server, which may keep state between their calls.
_connections: WeakValueDictionary[tuple[int, str], McpConnection] = WeakValueDictionary()


def definition_of(tool: "Tool", name: str) -> ToolSpec:
    """A server's tool as a manifest of this name pins it."""
    return ToolSpec(name=name, description=tool.description or "", input_schema=tool.input_schema)


class McpTransport(Transport):
    def __init__(self, manifest: ToolManifest, spec: "EffectiveSpec") -> None:
        server = manifest.spec.mcp
        assert server is not None, "The loader refuses an mcp tool without a server."
        self._manifest = manifest
        self._remote_name = server.tool or manifest.name
        self._timeout = manifest.spec.timeout.total_seconds()
        # Held so that its id, in the key below, is not given to another spec.
        self._spec = spec
        self._connection = _connections.setdefault(
            (id(spec), server.model_dump_json(exclude={"tool"})),
            McpConnection(server, spec.base_dir),
        )

    async def current_definition(self) -> ToolSpec:
        """Raises ToolError if the server can't say."""
        name = self._manifest.name
        require_network(name)
        for tool in await self._connection.tools(self._timeout):
            if tool.name == self._remote_name:
                return definition_of(tool, name)
        # Being withdrawn is a change too, and no manifest has an empty name.
        return ToolSpec(name="")

    async def call(
        self, arguments: JsonObject, key: str, env: Envelope, *, delivery: Delivery | None = None
    ) -> Any:
        from mcp.shared.exceptions import MCPError, SessionNotFoundError
        from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND

        name = self._manifest.name
        require_network(name)
        try:
            result = await self._connection.call(self._remote_name, arguments, key, self._timeout)
        except MCPError as error:
            # The server's own words may quote the arguments, so only the code is kept.
            refused = error.code in (INVALID_PARAMS, METHOD_NOT_FOUND)
            if refused or isinstance(error, SessionNotFoundError):
                raise ToolError(f"The MCP server refused {name!r} (code {error.code}).") from None
            raise UnknownOutcome(f"The call of {name!r} broke off (code {error.code}).") from None
        if result.is_error:
            # MCP doesn't tell a tool that declined from one that failed halfway.
            kind = UnknownOutcome if self._manifest.spec.side_effect.writes else ToolError
            raise kind(f"The MCP tool {name!r} reported an error.")
        return _output(result)

    async def aclose(self) -> None:
        await self._connection.aclose()


def _output(result: "CallToolResult") -> Any:
    if result.structured_content is not None:
        return result.structured_content
    return "\n".join(
        getattr(getattr(block, "resource", block), "text", f"[{block.type} left out]")
        for block in result.content
    )
