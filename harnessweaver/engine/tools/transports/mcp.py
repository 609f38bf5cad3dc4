"""Tools that live on an MCP server."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import ToolError
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.engine.tools.transports.base import (
    Delivery,
    Transport,
    UnknownOutcome,
    require_network,
)
from harnessweaver.engine.tools.transports.mcp_connection import McpConnection, SessionForgotten
from harnessweaver.engine.tools.transports.mcp_failures import words_of
from harnessweaver.spec.model.manifest import ToolManifest, definition_digest
from harnessweaver.support.jsonsafe import digest_of, to_json

if TYPE_CHECKING:
    from mcp.types import CallToolResult, ContentBlock, Tool

    from harnessweaver.spec import EffectiveSpec

# The key under which a result keeps the text that came beside its structured content.
_TEXT_KEY = "_text"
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
        self._digest = definition_digest(manifest.tool_spec())
        # True while the server's last word on the definition is missing, or isn't the manifest's.
        self._is_in_doubt = False
        self._server = server
        self._remote_name = server.tool or manifest.name
        self._timeout = manifest.spec.timeout.total_seconds()
        # Held so that its id, in the key below, is not given to another spec.
        self._spec = spec
        self._connection = _connections.setdefault(
            (id(spec), server.model_dump_json(exclude={"tool"})),
            McpConnection(server, spec.base_dir),
        )

    async def current_definition(self) -> ToolSpec | None:
        """None if the server can't say now. The next call then asks it again before it starts."""
        require_network(self._manifest.name)
        try:
            return await self._ask_for_definition()
        except ToolError:
            return None

    async def call(
        self, arguments: JsonObject, key: str, env: Envelope, *, delivery: Delivery | None = None
    ) -> Any:
        name = self._manifest.name
        require_network(name)
        result = await self._send(arguments, key, delivery or Delivery())
        if result.is_error:
            said = words_of(self._server, _error_text(result))
            # MCP doesn't tell a tool that declined from one that failed halfway.
            if self._manifest.spec.side_effect.writes:
                raise UnknownOutcome("reported an error", said)
            raise ToolError(said or f"The MCP tool {name!r} reported an error.")
        return _output(result)

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def _send(self, arguments: JsonObject, key: str, delivery: Delivery) -> "CallToolResult":
        """If the server has forgotten the session, the call is sent once more in a new one."""
        for _ in range(2):
            delivery.started = False
            await self._confirm_definition()
            try:
                return await self._connection.call(
                    self._remote_name, arguments, key, self._timeout, delivery
                )
            except SessionForgotten as forgotten:
                # A server forgets when it restarts, which is also when its tools change.
                self._is_in_doubt, refusal = True, forgotten.refusal
        raise refusal

    async def _confirm_definition(self) -> None:
        if self._is_in_doubt and not self._is_pinned(await self._ask_for_definition()):
            raise ToolError(
                f"The tool {self._manifest.name!r} was not called: its server now defines it "
                "differently. Review the change, then run `harnessweaver tools import --update`."
            )

    async def _ask_for_definition(self) -> ToolSpec:
        try:
            # Half the tool's timeout, so that a call which has to ask first has time left.
            tools = await self._connection.tools(self._timeout / 2)
        except ToolError:
            self._is_in_doubt = True
            raise
        found = next((tool for tool in tools if tool.name == self._remote_name), None)
        # Being withdrawn is a change too, and no manifest has an empty name.
        definition = definition_of(found, self._manifest.name) if found else ToolSpec(name="")
        self._is_in_doubt = not self._is_pinned(definition)
        return definition

    def _is_pinned(self, definition: ToolSpec) -> bool:
        return definition_digest(definition) == self._digest


def _output(result: "CallToolResult") -> Json:
    structured, texts = result.structured_content, [_text(block) for block in result.content]
    if structured is None:
        return "\n".join(texts)
    beside = "\n".join(_without_copies(texts, structured))
    if not beside:
        return structured
    has_room = isinstance(structured, dict) and _TEXT_KEY not in structured
    return {**(structured if has_room else {"result": structured}), _TEXT_KEY: beside}


def _error_text(result: "CallToolResult") -> str:
    output = _output(result)
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)


def _text(block: "ContentBlock") -> str:
    match block.type:
        case "text":
            return block.text
        case "resource_link":
            about = f" {block.description}" if block.description else ""
            return f"[{block.title or block.name}]({block.uri}){about}"
        case "resource":
            return getattr(block.resource, "text", f"[{block.resource.uri} left out]")
    return f"[{block.type} left out]"


def _without_copies(texts: list[str], structured: Json) -> Iterator[str]:
    """Servers repeat the structured content as text, for older clients.

    They wrap a value that isn't an object as `{"result": …}`, and repeat a list item by item.
    """
    values = [structured]
    if isinstance(structured, dict) and structured.keys() == {"result"}:
        values.append(structured["result"])
    if isinstance(values[-1], list):
        values += values[-1]
    copies = {digest_of(value) for value in values}
    for text in texts:
        if text.strip() and copies.isdisjoint(map(digest_of, _readings(text))):
            yield text


def _readings(text: str) -> Iterator[Json]:
    yield text
    with suppress(ValueError, RecursionError):
        yield to_json(json.loads(text))
