"""Write a Messages answer, whole or in events."""

import json
from collections.abc import Iterator

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.models import LENGTH, REFUSAL, ModelResponse
from harnessweaver.wire.answer import Answer
from harnessweaver.wire.fields import others
from harnessweaver.wire.messages.turns import write_blocks

_STOP_REASONS = {LENGTH: "max_tokens", REFUSAL: "refusal"}


def write_answer(response: ModelResponse, answer: Answer) -> JsonObject:
    # A block can't say that its arguments are malformed, and the caller would run it with `{}`.
    calls = tuple(call for call in response.tool_calls if not call.malformed)
    usage = response.usage
    ending = _STOP_REASONS.get(response.finish_reason or "", "tool_use" if calls else "end_turn")
    blocks = write_blocks(response.as_message().model_copy(update={"tool_calls": calls}))
    about_text = answer.passed_on.get("text", {})
    return {
        **answer.passed_on.get("answer", {}),
        "id": "",
        "stop_sequence": None,
        **answer.facts,
        "type": "message",
        "role": "assistant",
        "model": response.model,
        "content": [about_text | block if block["type"] == "text" else block for block in blocks],
        "stop_reason": answer.stop_reason or ending,
        "usage": {
            **answer.usage,
            "input_tokens": usage.input_tokens
            - response.cache_read_tokens
            - response.cache_write_tokens,
            "output_tokens": usage.output_tokens,
        },
    }


class BlockWriter:
    def __init__(self) -> None:
        self._leading: list[JsonObject] = []
        self._opened: JsonObject = {}
        self._index = -1
        self._in_text = False

    def opening(self, so_far: JsonObject) -> Iterator[JsonObject]:
        self._opened = so_far
        yield {"type": "message_start", "message": {**so_far, "content": [], "stop_reason": None}}
        for block in so_far["content"]:
            if block["type"] in ("text", "tool_use"):
                break
            self._leading.append(block)
            yield from self._whole_block(block)

    def text(self, piece: str) -> Iterator[JsonObject]:
        if not self._in_text:
            self._in_text = True
            yield self._start({"type": "text", "text": ""})
        yield self._event("delta", delta={"type": "text_delta", "text": piece})

    def ending(self, whole: JsonObject, asked: JsonObject) -> Iterator[JsonObject]:
        if self._in_text:
            for block in whole["content"]:
                for citation in block.get("citations", ()) if block["type"] == "text" else ():
                    delta = {"type": "citations_delta", "citation": citation}
                    yield self._event("delta", delta=delta)
            yield self._event("stop")
        for block in whole["content"]:
            if block["type"] != "text" and block not in self._leading:
                yield from self._whole_block(block)
        ending = {key: whole.get(key) for key in ("stop_reason", "stop_sequence")}
        for key, value in others(("id", "model", "content", "usage"), whole).items():
            if self._opened.get(key) != value:
                ending[key] = value
        yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
        yield {"type": "message_stop"}

    def failure(self, error: JsonObject) -> JsonObject:
        return error

    def _whole_block(self, block: JsonObject) -> Iterator[JsonObject]:
        start, deltas = _in_deltas(block)
        yield self._start(start)
        yield from (self._event("delta", delta=delta) for delta in deltas)
        yield self._event("stop")

    def _start(self, block: JsonObject) -> JsonObject:
        self._index += 1
        return self._event("start", content_block=block)

    def _event(self, kind: str, **fields: JsonObject) -> JsonObject:
        return {"type": f"content_block_{kind}", "index": self._index, **fields}


def _in_deltas(block: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    if block["type"] == "tool_use":
        arguments = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return {**block, "input": {}}, [arguments]
    keys = [key for key in ("thinking", "signature") if key in block]
    deltas = [{"type": f"{key}_delta", key: block[key]} for key in keys]
    return block | dict.fromkeys(keys, ""), deltas
