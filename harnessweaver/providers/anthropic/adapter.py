"""`harness.instrument()` for Anthropic's sync and async clients."""

import json
from collections.abc import Iterator
from typing import Any

from harnessweaver import (
    AdapterBinding,
    AdapterSample,
    Message,
    ModelRequest,
    ModelResponse,
    Role,
    ToolCall,
    ToolSpec,
    adapter,
)
from harnessweaver.errors import Ungoverned
from harnessweaver.kit import Json, JsonObject
from harnessweaver.providers.anthropic.answer import MessagesAnswer, layout_of
from harnessweaver.providers.anthropic.messages import wire_blocks, wire_conversation, wire_tool
from harnessweaver.providers.anthropic.vendor import ANTHROPIC, EXTENSION, MESSAGES_PATH
from harnessweaver.providers.chatapi.answer import Answer
from harnessweaver.providers.chatapi.model import given
from harnessweaver.providers.chatapi.relay import (
    CLIENT_HOOKS,
    ClientApi,
    only,
    sample_client,
    text_of,
    tools_as_written,
)
from harnessweaver.providers.chatapi.standin import StandIn

_GOVERNED = {
    *("max_tokens", "messages", "model", "output_config", "stream", "system", "temperature"),
    "tools",
}
# These neither give the model text to read nor bring back more than its one answer.
_PASSED_ON = {
    *("cache_control", "inference_geo", "metadata", "service_tier", "speed", "stop_sequences"),
    *("thinking", "tool_choice", "top_k", "top_p"),
}
_ASSISTANT_BLOCKS = ("text", "tool_use", "thinking", "redacted_thinking")


def _read_request(asked: JsonObject) -> ModelRequest:
    only(_GOVERNED | _PASSED_ON, asked, "argument")
    turns = [{"role": "system", "content": asked.get("system")}, *asked["messages"]]
    return ModelRequest(
        model=asked["model"],
        messages=tuple(message for turn in turns for message in _read_turn(turn)),
        tools=tuple(map(_read_tool, asked.get("tools") or ())),
        output_schema=((asked.get("output_config") or {}).get("format") or {}).get("schema"),
        temperature=asked.get("temperature"),
        max_tokens=asked["max_tokens"],
        stream=bool(asked.get("stream")),
    )


def _read_turn(turn: JsonObject) -> Iterator[Message]:
    role, content = turn.get("role"), turn.get("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    if role == Role.ASSISTANT:
        yield _read_assistant(blocks)
    elif role in (Role.USER, Role.SYSTEM):
        yield from (_read_block(Role(role), block) for block in blocks)
    else:
        raise Ungoverned(f"a message with the role {role}")


def _read_block(role: Role, block: JsonObject) -> Message:
    if block.get("type") != "tool_result":
        return Message(role=role, content=text_of([block]), extensions=_extensions(block))
    return Message(
        role=Role.TOOL,
        content=text_of(block.get("content")),
        tool_call_id=block["tool_use_id"],
        extensions=_extensions(block),
    )


def _read_assistant(blocks: list[JsonObject]) -> Message:
    for block in blocks:
        if block.get("type") not in _ASSISTANT_BLOCKS:
            raise Ungoverned(f"content of type {block.get('type')}", "Guards read only text.")
    return Message(
        role=Role.ASSISTANT,
        content=text_of([block for block in blocks if block["type"] == "text"]),
        tool_calls=tuple(
            ToolCall(id=block["id"], name=block["name"], arguments=block["input"])
            for block in blocks
            if block["type"] == "tool_use"
        ),
        extensions=_extensions(blocks[-1] if blocks else {}, layout_of(blocks)),
    )


def _extensions(block: JsonObject, layout: Json = None) -> JsonObject:
    fields = given(cache_control=block.get("cache_control"), is_error=block.get("is_error"))
    return given(**{EXTENSION: given(fields=fields, layout=layout)})


def _read_tool(tool: JsonObject) -> ToolSpec:
    if tool.get("type") not in (None, "custom"):
        raise Ungoverned(f"a tool of type {tool['type']}")
    described = given(description=tool.get("description"), input_schema=tool.get("input_schema"))
    return ToolSpec(name=tool["name"], **described)


def _write_request(request: ModelRequest, asked: JsonObject) -> JsonObject:
    schema = request.output_schema
    output_format = {"format": schema and {"type": "json_schema", "schema": schema}}
    return {key: asked[key] for key in _PASSED_ON & asked.keys()} | given(
        model=request.model,
        max_tokens=request.max_tokens,
        **wire_conversation(request.messages),
        tools=tools_as_written(request.tools, asked.get("tools"), _read_tool, wire_tool),
        temperature=request.temperature,
        output_config=given(**(asked.get("output_config") or {}) | output_format),
        stream=request.stream or None,
    )


def _write_answer(response: ModelResponse, answer: Answer) -> JsonObject:
    # A block has no way to say that its arguments were cut off, and as `{}` it would be run.
    calls = tuple(call for call in response.tool_calls if not call.malformed)
    usage = response.usage
    return {
        "id": "",
        **answer.facts,
        "type": "message",
        "role": "assistant",
        "model": response.model,
        "content": wire_blocks(response.as_message().model_copy(update={"tool_calls": calls})),
        "stop_reason": answer.stop_reason or ("tool_use" if calls else "end_turn"),
        "usage": {
            **answer.usage,
            "input_tokens": usage.input_tokens
            - response.cache_read_tokens
            - response.cache_write_tokens,
            "output_tokens": usage.output_tokens,
        },
    }


class _Events:
    def __init__(self) -> None:
        self._leading: list[JsonObject] = []
        self._index = -1
        self._in_text = False

    def opening(self, so_far: JsonObject) -> Iterator[JsonObject]:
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
            yield self._event("stop")
        for block in whole["content"]:
            if block["type"] != "text" and block not in self._leading:
                yield from self._whole_block(block)
        ending = {key: whole.get(key) for key in ("stop_reason", "stop_sequence")}
        yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
        yield {"type": "message_stop"}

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


_API = ClientApi(
    vendor=ANTHROPIC,
    path=MESSAGES_PATH,
    methods=("messages.create", "messages.parse", "messages.stream"),
    answer_type=MessagesAnswer,
    read_request=_read_request,
    write_request=_write_request,
    write_answer=_write_answer,
    event_writer=_Events,
)


def _sample() -> AdapterSample:
    answer = {"content": [{"type": "text", "text": "Hello."}], "stop_reason": "end_turn"}
    messages = [{"role": "user", "content": "Say hello."}]
    return AdapterSample(
        sample_client(ANTHROPIC, answer),
        lambda client: client.messages.create(model="sample", max_tokens=16, messages=messages),
    )


@adapter(
    "client",
    wraps=("anthropic.Anthropic", "anthropic.AsyncAnthropic"),
    reaches=CLIENT_HOOKS,
    sample=_sample,
)
class AnthropicAdapter:
    def bind(self, target: Any, binding: AdapterBinding) -> StandIn:
        return StandIn(_API, target, binding)
