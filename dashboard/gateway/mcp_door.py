"""The door `mcp`: MCP over streamable HTTP, with or without a handshake, and with no session."""

import asyncio
from functools import cache
from itertools import count
from types import ModuleType

import pydantic_core

from dashboard.gateway import mcp_results
from dashboard.gateway.answers import HOLD, answer_for, progress_of, require_tool
from dashboard.gateway.callers import RUN_HEADER, Caller
from dashboard.gateway.calls import make_call, stop_waiting
from dashboard.gateway.door import Door
from dashboard.gateway.exchange import Exchange
from dashboard.gateway.refusals import Refusal
from harnessweaver import RunResult
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.support.extras import require

# JSON-RPC's own codes, and the first of those that it leaves to servers.
_PARSE_ERROR, _INVALID_REQUEST, _METHOD_NOT_FOUND, _INVALID_PARAMS = -32700, -32600, -32601, -32602
_SERVER_ERROR = -32000
_CODES = {
    "invalid_json": _PARSE_ERROR,
    "invalid_request": _INVALID_REQUEST,
    "unknown_method": _METHOD_NOT_FOUND,
    "invalid_params": _INVALID_PARAMS,
    "unknown_tool": _INVALID_PARAMS,
}
_NOT_A_MESSAGE = (
    'Send one JSON-RPC message, not a batch: an object with "jsonrpc": "2.0", a "method", an "id" '
    'that is text or a whole number, and "params" as an object.'
)
_LONGEST_METHOD_SHOWN = 64


@cache
def _sdk() -> tuple[ModuleType, ModuleType]:
    """The SDK's list of revisions, and its checks of a request without a handshake."""
    return require("mcp_types.version", "mcp"), require("mcp.shared.inbound", "mcp")


class McpDoor(Door):
    def __init__(self, exchange: Exchange, path: str) -> None:
        super().__init__(exchange, path)
        self._id: Json = None
        # Whether the request is of a revision that has no handshake.
        self._is_modern = False

    async def serve(self, caller: Caller) -> None:
        if self.path != "mcp":
            raise Refusal(404, "not_found", "The address of this door ends with /mcp.")
        # There is no session to delete, and nothing to say that a client hasn't asked for.
        self.require_method("POST")
        if not _sdk.cache_info().currsize:
            # The import takes a second, which other calls shouldn't wait for.
            await asyncio.to_thread(_sdk)
        message = await self.exchange.read_json()
        method, params = self._parts_of(message)
        if self._id is None:
            if method == "notifications/cancelled" and _is_id(params.get("requestId")):
                await stop_waiting(caller, params["requestId"])
            return await self.exchange.respond(202, None)
        if await self._refuses_revision(message, method, params):
            return None
        if method == "tools/call":
            return await self._call_tool(caller, params)
        return await self._reply(self._describe(caller, method, params))

    async def refuse(self, refusal: Refusal) -> None:
        code = _CODES.get(refusal.code, _SERVER_ERROR)
        data = {"code": refusal.code, "details": refusal.details}
        error = {"code": code, "message": refusal.message, "data": data}
        # To a client with a handshake a 404 would mean that its session is over.
        is_rpc_only = code == _INVALID_PARAMS or (code == _METHOD_NOT_FOUND and not self._is_modern)
        await self._finish(
            200 if is_rpc_only else refusal.status, {"error": error}, refusal.headers
        )

    def _parts_of(self, message: Json) -> tuple[str, JsonObject]:
        match message:
            case {"jsonrpc": "2.0", "method": str(method)}:
                params = {} if message.get("params") is None else message["params"]
                self._id = message["id"] if _is_id(message.get("id")) else None
                if isinstance(params, dict) and ("id" in message) == (self._id is not None):
                    return method, params
        raise Refusal(400, "invalid_request", _NOT_A_MESSAGE)

    async def _refuses_revision(self, message: Json, method: str, params: JsonObject) -> bool:
        revisions, inbound = _sdk()
        headers = self.exchange.headers
        named = headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER)
        if named is None or named in revisions.HANDSHAKE_PROTOCOL_VERSIONS:
            return False
        if method == "initialize" and "_meta" not in params:
            return False
        self._is_modern = True
        verdict = inbound.unsupported_protocol_version_rejection(
            named.encode(errors="replace").decode()
        ) or inbound.classify_inbound_request(message, headers=headers)
        if not isinstance(verdict, inbound.InboundLadderRejection):
            return False
        error = {"code": verdict.code, "message": verdict.message, "data": verdict.data}
        await self._finish(inbound.ERROR_CODE_HTTP_STATUS[verdict.code], {"error": error})
        return True

    def _describe(self, caller: Caller, method: str, params: JsonObject) -> JsonObject:
        revisions, _ = _sdk()
        match method, self._is_modern:
            case "initialize", False:
                asked = params.get("protocolVersion")
                is_known = asked in revisions.HANDSHAKE_PROTOCOL_VERSIONS
                agreed = asked if is_known else revisions.LATEST_HANDSHAKE_VERSION
                return mcp_results.initialized(caller, agreed)
            case "ping", False:
                return {}
            case "server/discover", True:
                return mcp_results.discovered(caller, revisions.MODERN_PROTOCOL_VERSIONS)
            case "tools/list", _:
                return mcp_results.tool_list(caller, is_modern=self._is_modern)
        message = f"This server offers only tools, and has no {method[:_LONGEST_METHOD_SHOWN]}."
        raise Refusal(404, "unknown_method", message)

    async def _call_tool(self, caller: Caller, params: JsonObject) -> None:
        name, arguments = params.get("name"), params.get("arguments")
        arguments = {} if arguments is None else arguments
        if not (isinstance(name, str) and isinstance(arguments, dict)):
            message = 'A call needs the tool\'s "name", and its "arguments" as an object.'
            raise Refusal(400, "invalid_params", message)
        require_tool(caller, name)
        meta, steps = params.get("_meta"), count(1)
        token = meta.get("progressToken") if isinstance(meta, dict) else None
        may_stream = "text/event-stream" in self.exchange.headers.get("accept", "")

        async def tell_progress(result: RunResult | None) -> None:
            said = progress_of(caller, result)
            progress = {"progressToken": token, "progress": next(steps), "message": said}
            await self.exchange.start_stream({RUN_HEADER: call.run_id})
            await self.exchange.write(
                _event({"method": "notifications/progress", "params": progress})
            )

        async with make_call(
            self.exchange,
            caller,
            {"tool": name, "arguments": arguments},
            door="mcp",
            default_hold=HOLD,
            # Without a handshake, a client cancels by closing the connection.
            request_id=None if self._is_modern else self._id,
        ) as call:
            result = await call.outcome(tell_progress if may_stream and _is_id(token) else None)
            reply = mcp_results.tool_result(answer_for(caller, result), result, call.is_earlier)
            await self._reply(reply, {RUN_HEADER: call.run_id})

    async def _reply(self, result: JsonObject, headers: dict[str, str] | None = None) -> None:
        if self._is_modern:
            result = mcp_results.as_modern(result)
        await self._finish(200, {"result": result}, headers)

    async def _finish(self, status: int, fields: JsonObject, headers: Json = None) -> None:
        message = {"jsonrpc": "2.0", "id": self._id, **fields}
        if self.exchange.is_streaming:
            await self.exchange.write(_event(message), is_last=True)
        else:
            await self.exchange.respond(status, message, headers)


def _is_id(value: Json) -> bool:
    return type(value) in (str, int)


def _event(fields: JsonObject) -> bytes:
    return b"event: message\ndata: %s\n\n" % pydantic_core.to_json({"jsonrpc": "2.0", **fields})
