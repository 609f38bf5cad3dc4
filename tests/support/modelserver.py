"""A loopback server that speaks OpenAI's and Anthropic's APIs from a script.

    with ModelServer(Says(calls=[("refund", {"usd": 5})]), Says("Done.")) as server:
        spec = {"models": server.models("openai"), ...}
        server.requests[0].body

A reply is a `Says`, a `Raw`, DROP, HANG, or a function from the Received request to one of
those. The last reply is repeated.
"""

import json
import os
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

VENDORS = ("openai", "anthropic")
PROVIDERS = {"openai": "openai.chat", "anthropic": "anthropic.messages"}
DROP = "close the connection without a word"
HANG = "say nothing until the server stops"


@dataclass
class Says:
    """An answer in the format asked for. A call's arguments are a dict, or the text to send.

    Its second half is sent only once `go_on`, where given, is set.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    signature: str | None = None
    refuses: bool = False
    cut_off: bool = False
    tokens: tuple = (11, 7)
    go_on: threading.Event | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """`torn` promises more bytes than it sends; with `stalls`, it then hangs instead of closing."""

    body: str | dict = ""
    status: int = 200
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)
    torn: bool = False
    stalls: bool = False


@dataclass
class Received:
    path: str
    headers: dict
    body: dict


def events(*items):
    """A stream of these events. A string is sent as it is."""
    lines = []
    for item in items:
        name = f"event: {item['type']}\n" if isinstance(item, dict) and "type" in item else ""
        lines.append(f"{name}data: {item if isinstance(item, str) else json.dumps(item)}\n\n")
    return Raw("".join(lines), content_type="text/event-stream")


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def openai_reply(says, asked):
    turn = len(asked["messages"])
    head = {"id": "chatcmpl-1", "created": 1, "model": asked["model"]}
    usage = {"prompt_tokens": says.tokens[0], "completion_tokens": says.tokens[1]}
    usage["total_tokens"] = sum(says.tokens)
    ending = "length" if says.cut_off else "tool_calls" if says.calls else "stop"
    key = "refusal" if says.refuses else "content"
    signed = {"extra_content": {"google": {"thought_signature": says.signature}}}
    calls = [
        {
            "id": f"call_{turn}{number}",
            "type": "function",
            "function": {"name": name, "arguments": _as_text(arguments)},
            **(signed if says.signature else {}),
        }
        for number, (name, arguments) in enumerate(says.calls)
    ]
    if not asked.get("stream"):
        message = {"role": "assistant", "content": None, key: says.text or None}
        message |= {"tool_calls": calls} if calls else {}
        choice = {"index": 0, "message": message, "finish_reason": ending}
        return Raw({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    chunks = [chunk(role="assistant"), *(chunk(**{key: piece}) for piece in _pieces(says.text))]
    for index, call in enumerate(calls):
        opening = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        chunks.append(chunk(tool_calls=[opening]))
        for piece in _pieces(call["function"]["arguments"]):
            chunks.append(chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    chunks += [chunk(ending), {"choices": [], "usage": usage}]
    return events(*({**head, "object": "chat.completion.chunk", **c} for c in chunks), "[DONE]")


def anthropic_reply(says, asked):
    blocks = []
    if says.signature:
        blocks.append({"type": "thinking", "thinking": "Let me see.", "signature": says.signature})
    if says.text:
        blocks.append({"type": "text", "text": says.text})
    for number, (name, arguments) in enumerate(says.calls):
        call_id = f"toolu_{len(asked['messages'])}{number}"
        blocks.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    ending = "tool_use" if says.calls else "end_turn"
    ending = "refusal" if says.refuses else "max_tokens" if says.cut_off else ending
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": asked["model"]}
    usage = {"input_tokens": says.tokens[0], "output_tokens": says.tokens[1]}
    if not asked.get("stream"):
        return Raw({**head, "content": blocks, "stop_reason": ending, "usage": usage})
    opening = {**head, "content": [], "usage": {**usage, "output_tokens": 1}}
    items = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        if block["type"] == "tool_use":
            start, pieces = {**block, "input": {}}, _pieces(_as_text(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        else:
            keys = [key for key in block if key != "type"]
            start = block | dict.fromkeys(keys, "")
            deltas = [{"type": f"{k}_delta", k: piece} for k in keys for piece in _pieces(block[k])]
        items.append({"type": "content_block_start", "index": index, "content_block": start})
        items += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        items.append({"type": "content_block_stop", "index": index})
    closing = {"delta": {"stop_reason": ending}, "usage": {"output_tokens": says.tokens[1]}}
    return events(*items, {"type": "message_delta", **closing}, {"type": "message_stop"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.reply_to(Received(self.path, headers, body))
        if reply == HANG:
            self.server.stopping.wait()
        if reply in (DROP, HANG):
            self.close_connection = True
            return
        raw = reply
        if isinstance(reply, Says):
            raw = (anthropic_reply if "/messages" in self.path else openai_reply)(reply, body)
        payload = _as_text(raw.body).encode()
        self.send_response(raw.status)
        self.send_header("content-type", raw.content_type)
        self.send_header("content-length", str(len(payload) + raw.torn))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if go_on := getattr(reply, "go_on", None):
            self.wfile.write(payload[: len(payload) // 2])
            payload = payload[len(payload) // 2 :] if go_on.wait(20) else b""
            raw.torn = not payload
        self.wfile.write(payload)
        if raw.stalls:
            self.server.stopping.wait()
        self.close_connection = raw.torn

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.stopping = threading.Event()
        self._lock = threading.Lock()
        self.script(*replies)

    def script(self, *replies):
        self._replies = list(replies) or [Says("Hello.")]

    def base_url(self, vendor):
        return f"{self.url}/v1" if vendor == "openai" else self.url

    def models(self, vendor, **settings):
        """A spec's `models` section."""
        address = {"provider": PROVIDERS[vendor], "base_url": self.base_url(vendor)}
        return {**address, "default": "loopback", **settings}

    def reply_to(self, received):
        with self._lock:
            self.requests.append(received)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        return reply(received) if callable(reply) else reply

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()


def forget_real_endpoints(monkeypatch):
    """No test may see a developer's own key or address."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")) or name == "HARNESSWEAVER_TEST_MODE":
            monkeypatch.delenv(name)
