"""Read a Messages answer."""

import json
from collections.abc import Sequence

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.models import ModelRequest
from harnessweaver.contract.tools import ToolCall
from harnessweaver.wire.answer import Answer, PendingCall
from harnessweaver.wire.fields import given, object_in, others
from harnessweaver.wire.messages.turns import EXTENSION, layout_of
from harnessweaver.wire.usage import Tokens, count

_FACTS = ("id", "model", "stop_sequence")
_ANSWER_FIELDS = {*_FACTS, "content", "role", "stop_reason", "type", "usage"}


class MessagesAnswer(Answer):
    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._blocks: list[JsonObject] = []
        self._open: dict[int | None, tuple[JsonObject, PendingCall | None]] = {}
        # By index, the streamed arguments of calls that the vendor itself makes.
        self._vendors_arguments: dict[int | None, str] = {}

    def take_whole(self, body: JsonObject) -> str:
        self._take_facts(body)
        text = "".join(self._start(None, block) for block in body["content"])
        self._settle_arguments()
        # The API hands back what it could parse of arguments that it had to cut short.
        if self.truncated_by() and self.calls and self._blocks[-1]["type"] == "tool_use":
            self.calls[-1].cut_off = True
        return text

    def take_event(self, event: JsonObject) -> str:
        match event.get("type"):
            case "message_start":
                self._take_facts(event["message"])
            case "content_block_start":
                return self._start(event.get("index"), event["content_block"])
            case "content_block_delta":
                return self._extend(event.get("index"), event.get("delta") or {})
            case "content_block_stop" if event.get("index") in self._vendors_arguments:
                index = event.get("index")
                self._open[index][0]["input"] = object_in(self._vendors_arguments.pop(index))
            case "message_delta":
                self._take_facts((event.get("delta") or {}) | others(("delta",), event))
                self._settle_arguments()
            case "message_stop":
                self.complete = True
                self._settle_arguments()
        return ""

    def _take_facts(self, message: JsonObject) -> None:
        self.facts |= given(**{key: message.get(key) for key in _FACTS})
        self.take_unknown("answer", message, _ANSWER_FIELDS)
        self.usage |= {key: value for key, value in (message.get("usage") or {}).items() if value}
        self.stop_reason = message.get("stop_reason") or self.stop_reason

    def _start(self, index: int | None, block: JsonObject) -> str:
        call = None
        if block["type"] == "tool_use":
            call = PendingCall(id=block.get("id") or "", name=block["name"])
            self.calls.append(call)
        elif block["type"] == "text":
            self._take_about_text(others(("type", "text"), block))
        self._blocks.append(block)
        self._open[index] = (block, call)
        return (block.get("text") or "") if block["type"] == "text" else ""

    def _take_about_text(self, fields: JsonObject) -> None:
        """All the text goes out as one block, so the blocks' citations are put together."""
        for key, value in given(**fields).items():
            known = self.unknown.setdefault("text", {})
            known[key] = [*known.get(key, ()), *value] if isinstance(value, list) else value

    def _extend(self, index: int | None, delta: JsonObject) -> str:
        if delta.get("type") == "text_delta":
            return str(delta["text"])
        if not delta:
            return ""
        block, call = self._open.get(index) or [*self._open.values()][-1]
        if call is not None:
            call.arguments += delta.get("partial_json") or ""
        elif delta.get("partial_json") and index in self._open:
            earlier = self._vendors_arguments.get(index, "")
            self._vendors_arguments[index] = earlier + delta["partial_json"]
        elif delta.get("citation"):
            self._take_about_text({"citations": [delta["citation"]]})
        for key in ("thinking", "signature"):
            if delta.get(key):
                block[key] = (block.get(key) or "") + delta[key]
        return ""

    def _settle_arguments(self) -> None:
        """A call whose arguments were not streamed has them in its block."""
        blocks = [block for block in self._blocks if block["type"] == "tool_use"]
        for call, block in zip(self.calls, blocks, strict=True):
            if not call.arguments and block.get("input"):
                call.arguments = json.dumps(block["input"])

    def tokens(self) -> Tokens:
        read = count(self.usage, "cache_read_input_tokens")
        written = count(self.usage, "cache_creation_input_tokens")
        fresh = count(self.usage, "input_tokens")
        for_an_hour = count(self.usage.get("cache_creation"), "ephemeral_1h_input_tokens")
        output = count(self.usage, "output_tokens")
        return Tokens(fresh + read + written, output, read, written, for_an_hour)

    def extensions(self, calls: Sequence[ToolCall]) -> JsonObject:
        return given(**{EXTENSION: given(layout=layout_of(self._blocks))})
