"""A loopback server that speaks OpenAI's and Anthropic's APIs, and the clouds', from a script.

    with ModelServer(Says(calls=[("refund", {"usd": 5})]), Says("Done.")) as server:
        spec = {"models": server.models("openai"), ...}
        server.requests[0].body

A reply is a `Says`, a `Raw`, DROP, HANG, or a function from the Received request to one of
those. The last reply is repeated.
"""

import base64
import json
import os
import struct
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

# One for each dialect; `openai` is Chat Completions.
VENDORS = ("openai", "responses", "anthropic")
PROVIDERS = {
    "openai": "openai.chat",
    "responses": "openai.responses",
    "anthropic": "anthropic.messages",
    "azure": "openai.azure",
    "bedrock": "anthropic.bedrock",
    "vertex": "anthropic.vertex",
}
# A cloud is always given a made-up key, so that its SDK never goes looking for credentials.
_KEY = {"api_key_env": "LOOPBACK_KEY"}
_CLOUD_SETTINGS = {
    "azure": _KEY,
    "bedrock": {**_KEY, "region": "us-east-1"},
    "vertex": {**_KEY, "region": "global", "project": "desk"},
}
DROP = "close the connection without a word"
HANG = "say nothing until the server stops"


@dataclass
class Says:
    """An answer in the format asked for. A call's arguments are a dict, or the text to send.

    `usage` adds to the usage, and `facts` to the answer's other fields. `stop` replaces the reason
    for stopping. The second half is sent only once `go_on`, where given, is set.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    signature: str | None = None
    refuses: bool = False
    cut_off: bool = False
    stop: str | None = None
    tokens: tuple = (11, 7)
    usage: dict = field(default_factory=dict)
    facts: dict = field(default_factory=dict)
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
    head = {"id": "chatcmpl-1", "created": 1, "model": asked["model"], **says.facts}
    usage = {"prompt_tokens": says.tokens[0], "completion_tokens": says.tokens[1]}
    usage |= {"total_tokens": sum(says.tokens), **says.usage}
    ending = says.stop or ("length" if says.cut_off else "tool_calls" if says.calls else "stop")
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
    ending = says.stop or ("refusal" if says.refuses else "max_tokens" if says.cut_off else ending)
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": asked["model"]}
    head |= says.facts
    usage = {"input_tokens": says.tokens[0], "output_tokens": says.tokens[1], **says.usage}
    if not asked.get("stream"):
        return Raw({**head, "content": blocks, "stop_reason": ending, "usage": usage})
    opening = {**head, "content": [], "usage": {**usage, "output_tokens": min(1, says.tokens[1])}}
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


def responses_reply(says, asked):
    turn, items = len(asked["input"]), []
    if says.signature:
        reasoning = {"summary": [], "encrypted_content": says.signature}
        items.append({"type": "reasoning", "id": f"rs_{turn}", **reasoning})
    if says.text:
        part = {"type": "output_text", "text": says.text, "annotations": []}
        part = {"type": "refusal", "refusal": says.text} if says.refuses else part
        message = {"role": "assistant", "status": "completed", "content": [part]}
        items.append({"type": "message", "id": f"msg_{turn}", **message})
    for number, (name, arguments) in enumerate(says.calls):
        ids = {"id": f"fc_{turn}{number}", "call_id": f"call_{turn}{number}"}
        call = {"name": name, "arguments": _as_text(arguments), "status": "completed"}
        items.append({"type": "function_call", **ids, **call})
    usage = {"input_tokens": says.tokens[0], "output_tokens": says.tokens[1]}
    usage |= {"total_tokens": sum(says.tokens), **says.usage}
    reason = says.stop or ("max_output_tokens" if says.cut_off else None)
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": asked["model"]}
    whole = head | says.facts | {"output": items, "usage": usage}
    whole["status"] = "incomplete" if reason else "completed"
    whole["incomplete_details"] = reason and {"reason": reason}
    if not asked.get("stream"):
        return Raw(whole)
    stream = [("created", {"response": {**head, "status": "in_progress", "output": []}})]
    for index, item in enumerate(items):
        at, start, kind, text = {"output_index": index}, item, "", ""
        if item["type"] == "message":
            start, kind, text = item | {"content": []}, item["content"][0]["type"], says.text
        elif item["type"] == "function_call":
            start, kind = item | {"arguments": ""}, "function_call_arguments"
            text = item["arguments"]
        stream.append(("output_item.added", {**at, "item": start}))
        stream += [(f"{kind}.delta", {**at, "delta": piece}) for piece in _pieces(text)]
        stream.append(("output_item.done", {**at, "item": item}))
    stream.append((whole["status"], {"response": whole}))
    return events(*({"type": f"response.{kind}", **fields} for kind, fields in stream))


REPLIES = {"openai": openai_reply, "responses": responses_reply, "anthropic": anthropic_reply}


def _in_the_paths_dialect(says, path, body):
    if "/model/" in path:
        *_, model, action = path.split("/")
        return anthropic_reply(
            says, {**body, "model": unquote(model), "stream": "stream" in action}
        )
    if "/publishers/" in path:
        model = path.rpartition("/")[2].partition(":")[0]
        return anthropic_reply(says, {**body, "model": unquote(model)})
    vendor = "anthropic" if "/messages" in path else "responses" if "input" in body else "openai"
    return REPLIES[vendor](says, body)


def _aws_frames(sent_events):
    """The same events in the binary frames that Bedrock streams."""
    fields = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack("!B", len(name)) + name.encode() + struct.pack("!BH", 7, len(v)) + v.encode()
        for name, v in fields.items()
    )
    frames = b""
    for line in sent_events.splitlines():
        if line.startswith("data: "):
            payload = json.dumps({"bytes": base64.b64encode(line[6:].encode()).decode()}).encode()
            frame = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
            frame += struct.pack("!I", zlib.crc32(frame)) + headers + payload
            frames += frame + struct.pack("!I", zlib.crc32(frame))
    return frames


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
            raw = _in_the_paths_dialect(reply, self.path, body)
        payload, content_type = _as_text(raw.body).encode(), raw.content_type
        if "invoke-with-response-stream" in self.path and content_type == "text/event-stream":
            payload, content_type = _aws_frames(raw.body), "application/vnd.amazon.eventstream"
        self.send_response(raw.status)
        self.send_header("content-type", content_type)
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
        return f"{self.url}/v1" if vendor in ("openai", "responses", "vertex") else self.url

    def settings(self, vendor):
        return {"base_url": self.base_url(vendor), **_CLOUD_SETTINGS.get(vendor, {})}

    def models(self, vendor, **settings):
        """A spec's `models` section."""
        address = {"provider": PROVIDERS[vendor], **self.settings(vendor)}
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
    vendors = ("OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "GOOGLE_", "CLOUD_ML_")
    for name in list(os.environ):
        if name.startswith(vendors) or name == "HARNESSWEAVER_TEST_MODE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("LOOPBACK_KEY", "made-up")
