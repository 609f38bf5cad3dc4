"""A model and an MCP server in one, which answer at once. Its one argument is the port."""

import asyncio
import json
import sys
from contextlib import closing, suppress
from typing import Any

from benchmarks.loopback import read_message

ANSWER = "The order was delivered on Monday, and the customer signed for it. " * 3
TOOL = {
    "name": "lookup",
    "description": "Look an order up.",
    "inputSchema": {"type": "object", "properties": {"key": {"type": "integer"}}},
}

_HEAD = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
_MESSAGE = {"role": "assistant", "content": ANSWER}
_COMPLETION = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1,
    "model": "m",
    "choices": [{"index": 0, "message": _MESSAGE, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 20, "completion_tokens": 40, "total_tokens": 60},
}
_RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "upstream", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
    "tools/call": {"content": [{"type": "text", "text": ANSWER}]},
}


def _answer(request: dict[str, Any]) -> tuple[bytes, object]:
    if "messages" in request:
        return b"200 OK", _COMPLETION
    if "id" not in request:
        return b"202 Accepted" if request else b"405 Method Not Allowed", None
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] in _RESULTS:
        return b"200 OK", reply | {"result": _RESULTS[request["method"]]}
    return b"200 OK", reply | {"error": {"code": -32601, "message": "No such method."}}


async def _handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            _, request = await read_message(reader)
            status, answer = _answer(json.loads(request or b"{}"))
            body = b"" if answer is None else json.dumps(answer).encode()
            writer.write(_HEAD % (status, len(body)) + body)


async def _serve(port: int) -> None:
    await (await asyncio.start_server(_handle, "127.0.0.1", port, backlog=1024)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
