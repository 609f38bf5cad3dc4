"""Write a Responses answer, whole or in events."""

import secrets
import time
from collections.abc import Iterator
from itertools import count, takewhile

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.models import LENGTH, REFUSAL, ModelResponse
from harnessweaver.wire.answer import Answer
from harnessweaver.wire.responses.turns import CALL, MESSAGE, REASONING, message_item, write_items

_INCOMPLETE_REASONS = {LENGTH: "max_output_tokens", REFUSAL: "content_filter"}


def write_answer(response: ModelResponse, answer: Answer) -> JsonObject:
    output = write_items(response.as_message())
    calls = [item for item in output if item["type"] == CALL]
    for call, item in zip(response.tool_calls, calls, strict=True):
        # The caller would run a malformed call that was written as `{}`, and the text that the
        # model wrote has passed no guard. So it gets arguments that don't parse.
        spoilt = {"status": "incomplete", "arguments": "{"}
        item |= spoilt if call.malformed else {"status": "completed"}
    unknown = answer.passed_on
    for message in [item for item in output if item["type"] == MESSAGE][-1:]:
        message |= unknown.get("message", {})
        message["content"][0] |= unknown.get("text", {})
    # The vendor's own calls came after the reasoning that led to them, and before the answer.
    leading = len(list(takewhile(lambda item: item["type"] == REASONING, output)))
    output[leading:leading] = unknown.get("items", ())
    reason = _INCOMPLETE_REASONS.get(response.finish_reason or "")
    usage = response.usage
    return {
        **unknown.get("answer", {}),
        "id": _new_id("resp"),
        "created_at": int(time.time()),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        **answer.facts,
        "object": "response",
        "model": response.model,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": answer.stop_reason or reason},
        "error": None,
        "output": [
            {"id": _new_id("fc" if item["type"] == CALL else "msg"), **item} for item in output
        ],
        "usage": {
            "input_tokens_details": {
                "cached_tokens": response.cache_read_tokens,
                "cache_write_tokens": response.cache_write_tokens,
            },
            "output_tokens_details": {"reasoning_tokens": 0},
            **answer.usage,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.total_tokens,
        },
    }


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


class ItemWriter:
    """All of the answer's text goes out as one message item."""

    def __init__(self) -> None:
        self._numbers = count()
        self._id = ""
        self._output: list[JsonObject] = []
        self._message: JsonObject = {"id": _new_id("msg")}
        self._pieces: list[str] = []

    def opening(self, so_far: JsonObject) -> Iterator[JsonObject]:
        self._id, items = so_far["id"], so_far["output"]
        self._message = next((item for item in items if item["type"] == MESSAGE), self._message)
        begun = so_far | {"status": "in_progress", "output": []}
        begun |= {"incomplete_details": None, "usage": None}
        yield self._event("created", response=begun)
        yield self._event("in_progress", response=begun)
        for item in takewhile(lambda item: item["type"] == REASONING, items):
            yield from self._whole_item(item)

    def text(self, piece: str) -> Iterator[JsonObject]:
        if not self._pieces:
            empty = message_item("", self._message)
            yield self._item_event("added", empty | {"status": "in_progress", "content": []})
            yield self._part_event("content_part.added", part=empty["content"][0])
        self._pieces.append(piece)
        yield self._part_event("output_text.delta", delta=piece, logprobs=[])

    def ending(self, whole: JsonObject, asked: JsonObject) -> Iterator[JsonObject]:
        if self._pieces:
            messages = [item for item in whole["output"] if item["type"] == MESSAGE]
            # The text ends in the last message's phase, but its events began under the first's id.
            place = (messages or [self._message])[-1] | {"id": self._message["id"]}
            message = message_item(text := "".join(self._pieces), place)
            if messages:
                (part,) = place["content"]
                message = place | {"content": [part | {"text": text}]}
            yield self._part_event("output_text.done", text=text, logprobs=[])
            yield self._part_event("content_part.done", part=message["content"][0])
            yield self._item_event("done", message)
            self._output.append(message)
        sent = {item["id"] for item in self._output}
        for item in whole["output"]:
            if item["type"] != MESSAGE and item["id"] not in sent:
                yield from self._whole_item(item)
        final = whole | {"id": self._id, "output": self._output}
        yield self._event(whole["status"], response=final)

    def failure(self, error: JsonObject) -> JsonObject:
        """The API has the error's fields in the event itself, and its SDK looks under `error`."""
        return {**error["error"], **error, "type": "error", "sequence_number": next(self._numbers)}

    def _whole_item(self, item: JsonObject) -> Iterator[JsonObject]:
        if item["type"] == CALL:
            at = {"item_id": item["id"], "output_index": len(self._output)}
            yield self._item_event("added", item | {"arguments": "", "status": "in_progress"})
            yield self._event("function_call_arguments.delta", **at, delta=item["arguments"])
            done = {"name": item["name"], "arguments": item["arguments"]}
            yield self._event("function_call_arguments.done", **at, **done)
        else:
            yield self._item_event("added", item)
        yield self._item_event("done", item)
        self._output.append(item)

    def _item_event(self, stage: str, item: JsonObject) -> JsonObject:
        return self._event(f"output_item.{stage}", output_index=len(self._output), item=item)

    def _part_event(self, kind: str, **fields: Json) -> JsonObject:
        at = {"item_id": self._message["id"], "output_index": len(self._output), "content_index": 0}
        return self._event(kind, **at, **fields)

    def _event(self, kind: str, **fields: Json) -> JsonObject:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}
