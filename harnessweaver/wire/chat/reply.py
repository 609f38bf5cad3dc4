"""Write a Chat Completions answer, whole or in chunks."""

import json
import time
from collections.abc import Iterator

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.models import REFUSAL, ModelResponse
from harnessweaver.wire.answer import Answer
from harnessweaver.wire.chat.turns import write_message
from harnessweaver.wire.fields import given, others


def write_answer(response: ModelResponse, answer: Answer) -> JsonObject:
    message = write_message(response.as_message())
    message["content"] = response.as_message().content or None
    for call, written in zip(response.tool_calls, message.get("tool_calls", ()), strict=True):
        # The caller would run a malformed call that was written as `{}`, and the text that the
        # model wrote has passed no guard. So it gets arguments that don't parse.
        written["function"]["arguments"] = "{" if call.malformed else json.dumps(call.arguments)
    ending = response.finish_reason or "stop"
    if ending == REFUSAL:
        message["refusal"], message["content"] = message["content"], None
        ending = "content_filter" if answer.stop_reason == "content_filter" else "stop"
    usage, unknown = response.usage, answer.passed_on
    choice = unknown.get("choice", {}) | given(logprobs=unknown.get("text"))
    choice |= {"index": 0, "message": unknown.get("message", {}) | message}
    return {
        **unknown.get("answer", {}),
        "id": "",
        "created": int(time.time()),
        **answer.facts,
        "object": "chat.completion",
        "model": response.model,
        "choices": [choice | {"finish_reason": ending}],
        "usage": {
            **answer.usage,
            "total_tokens": usage.total_tokens,
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
        },
    }


class ChunkWriter:
    def opening(self, so_far: JsonObject) -> Iterator[JsonObject]:
        self._head = {**so_far, "object": "chat.completion.chunk", "usage": None}
        yield self._chunk({"role": "assistant"})

    def text(self, piece: str) -> Iterator[JsonObject]:
        yield self._chunk({"content": piece})

    def ending(self, whole: JsonObject, asked: JsonObject) -> Iterator[JsonObject]:
        (choice,) = whole["choices"]
        self._head |= others(("id", "created", "model", "object", "usage"), whole)
        rest = others(("role", "content"), choice["message"])
        calls = [{"index": index, **call} for index, call in enumerate(rest.get("tool_calls", ()))]
        if rest:
            yield self._chunk(rest | given(tool_calls=calls))
        yield {**self._head, "choices": [others(("message",), choice) | {"delta": {}}]}
        if (asked.get("stream_options") or {}).get("include_usage"):
            yield {**self._head, "choices": [], "usage": whole["usage"]}

    def failure(self, error: JsonObject) -> JsonObject:
        return error

    def _chunk(self, delta: JsonObject) -> JsonObject:
        return {**self._head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
