"""The door `mcp`, with the SDK's own client on a real server."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types.methods import validate_server_result
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION

from tests.support.gatedesk import TOOLS

both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


@asynccontextmanager
async def connected(desk, task, mode):
    async with httpx2.AsyncClient(headers=desk.headers(), timeout=60, trust_env=False) as http:
        transport = streamable_http_client(desk.url(task, "mcp"), http_client=http)
        async with Client(transport, mode=mode) as client:
            yield client


def text_of(result):
    return " ".join(block.text for block in result.content)


def rpc(desk, method, params=None, **options):
    message = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    return desk.post("brief", "mcp", message, **options)


@both_eras
async def test_the_sdk_lists_tools_and_calls_them_through_an_approval(desk, order, mode):
    told = []

    async def approve_when_told(progress, total, message):
        told.append(message)
        if len(told) == 1:
            await asyncio.to_thread(desk.answer, order)

    async with connected(desk, "patient", mode) as client:
        assert (client.protocol_version == LATEST_MODERN_VERSION) == (mode == "auto")
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == TOOLS
        assert tools["pay"].input_schema["required"] == ["order", "usd"]
        assert text_of(await client.call_tool("echo", {"text": "Grüße"})) == "Grüße"
        arguments = {"order": order, "usd": 500}
        paid = await client.call_tool("pay", arguments, progress_callback=approve_when_told)
    assert (paid.is_error, paid.structured_content) == (False, {"paid": 500})
    assert "finance" in told[0]
    assert desk.payments(order) == 1


@both_eras
async def test_a_model_is_told_to_call_again_and_then_that_the_result_is_earlier(desk, order, mode):
    arguments = {"order": order, "usd": 500}
    async with connected(desk, "brief", mode) as client:
        waiting = await client.call_tool("pay", arguments)
        assert all(words in text_of(waiting) for words in ("Not done yet", "finance", "same arg"))
        desk.until(desk.answer(order), "completed")
        collected = await client.call_tool("pay", arguments)
    assert "earlier call" in text_of(collected)
    assert collected.structured_content["result"] == {"paid": 500}
    assert desk.payments(order) == 1


@both_eras
async def test_a_client_that_timed_out_and_cancelled_joins_its_call_again(desk, order, mode):
    """With a handshake the SDK sends a notification, and leaves the first connection open."""
    arguments = {"order": order, "usd": 500}
    async with connected(desk, "patient", mode) as client:
        with pytest.raises(MCPError):
            await client.call_tool("pay", arguments, read_timeout_seconds=1)
        await client.list_tools()
        desk.until(desk.answer(order), "completed")
        assert "earlier call" in text_of(await client.call_tool("pay", arguments, 20))
    assert desk.payments(order) == 1


@both_eras
async def test_blocks_and_rejections_are_tool_errors_and_an_unknown_tool_is_not(desk, order, mode):
    async with connected(desk, "patient", mode) as client:
        rejecting = asyncio.to_thread(desk.answer, order, "reject", reason="Not this one")
        rejected, _ = await asyncio.gather(
            client.call_tool("pay", {"order": order, "usd": 500}), rejecting
        )
        blocked = await client.call_tool("pay", {"order": order, "usd": 10_000})
        failed = await client.call_tool("broken")
        with pytest.raises(MCPError, match="no tool 'steal'"):
            await client.call_tool("steal")
    for result, reason in ((rejected, "Not this one"), (blocked, "Too much"), (failed, "closed")):
        assert result.is_error
        assert reason in text_of(result)


def test_the_two_tool_doors_share_their_calls(desk, order):
    run_id = desk.pay("brief", order).json()["run_id"]
    joined = rpc(desk, "tools/call", {"name": "pay", "arguments": {"order": order, "usd": 500}})
    assert joined.headers["X-HarnessWeaver-Run"] == run_id


@pytest.mark.parametrize("revision", HANDSHAKE_PROTOCOL_VERSIONS)
def test_each_revision_with_a_handshake_is_spoken_without_a_session(desk, revision):
    for method, params in [
        ("initialize", {"protocolVersion": revision}),
        ("ping", None),
        ("tools/list", None),
        ("tools/call", {"name": "echo"}),
    ]:
        response = rpc(desk, method, params, headers={"MCP-Protocol-Version": revision})
        assert "Mcp-Session-Id" not in response.headers
        validate_server_result(method, revision, result := response.json()["result"])
        assert result.get("protocolVersion", revision) == revision


def test_an_unknown_revision_is_answered_with_ours(desk):
    offer = rpc(desk, "initialize", {"protocolVersion": "2099-01-01"}).json()["result"]
    assert offer["protocolVersion"] == HANDSHAKE_PROTOCOL_VERSIONS[-1]
    refused = rpc(desk, "tools/list", headers={"MCP-Protocol-Version": "2099-01-01"})
    assert refused.status_code == 400
    assert LATEST_MODERN_VERSION in refused.json()["error"]["data"]["supported"]


@pytest.mark.parametrize(
    ("message", "status", "code"),
    [
        ([{"jsonrpc": "2.0", "id": 1, "method": "ping"}], 400, -32600),
        ({"id": 1, "method": "ping"}, 400, -32600),
        ({"jsonrpc": "2.0", "id": {}, "method": "ping"}, 400, -32600),
        ({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": [1]}, 400, -32600),
        ({"jsonrpc": "2.0", "id": 1, "method": "prompts/list"}, 200, -32601),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": 3}}, 200, -32602),
    ],
)
def test_a_message_that_makes_no_sense_gets_json_rpcs_error(desk, message, status, code):
    response = desk.post("brief", "mcp", message)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


def test_a_notification_calls_nothing(desk, order):
    call = {"name": "pay", "arguments": {"order": order, "usd": 5}}
    response = desk.post("brief", "mcp", {"jsonrpc": "2.0", "method": "tools/call", "params": call})
    assert (response.status_code, response.content, desk.payments(order)) == (202, b"", 0)
