"""`harness.instrument()` for OpenAI's sync and async clients."""

import json
import time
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
from harnessweaver.kit import REFUSAL, JsonObject
from harnessweaver.providers.chatapi.answer import Answer, parse_json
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
from harnessweaver.providers.openai.answer import RETURNED_FIELD, ChatAnswer
from harnessweaver.providers.openai.chat import STREAMING, response_format, wire_message, wire_tool
from harnessweaver.providers.openai.toolcalls import read_call
from harnessweaver.providers.openai.vendor import CHAT_PATH, EXTENSION, OPENAI

_LIMITS = ("max_tokens", "max_completion_tokens")
_GOVERNED = {*_LIMITS, "model", "messages", "tools", "temperature", "response_format", *STREAMING}
# These neither give the model text to read nor bring back more than its one answer.
_PASSED_ON = {
    *("frequency_penalty", "logit_bias", "metadata", "min_p", "n", "parallel_tool_calls"),
    *("presence_penalty", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    *("reasoning_effort", "safety_identifier", "seed", "service_tier", "stop", "store"),
    *("tool_choice", "top_k", "top_p", "user", "verbosity"),
}
_MESSAGE_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id", "refusal", "parsed"}


def _read_request(asked: JsonObject) -> ModelRequest:
    only(_GOVERNED | _PASSED_ON, asked, "argument")
    if asked.get("n") not in (None, 1):
        raise Ungoverned("more than one choice (n)")
    return ModelRequest(
        model=asked["model"],
        messages=tuple(map(_read_message, asked["messages"])),
        tools=tuple(map(_read_tool, asked.get("tools") or ())),
        output_schema=_schema_in(asked),
        temperature=asked.get("temperature"),
        max_tokens=asked.get("max_completion_tokens") or asked.get("max_tokens"),
        stream=bool(asked.get("stream")),
    )


def _schema_in(asked: JsonObject) -> JsonObject | None:
    schema: JsonObject = (asked.get("response_format") or {}).get("json_schema") or {}
    return schema.get("schema")


def _read_message(message: JsonObject) -> Message:
    role = message.get("role")
    if role not in (*Role, "developer"):
        raise Ungoverned(f"a message with the role {role}")
    kept = {key: message[key] for key in filter(RETURNED_FIELD.search, message)}
    kept = kept if role == Role.ASSISTANT else {}
    only(_MESSAGE_FIELDS | kept.keys(), message, "message field")
    if role == "developer":
        kept, role = {"role": role}, Role.SYSTEM
    if any(call.get("type", "function") != "function" for call in message.get("tool_calls") or ()):
        raise Ungoverned("a call to a tool that is not a function")
    calls = [read_call(call) for call in message.get("tool_calls") or ()]
    extension = given(fields=kept, calls=given(**{call.id: call.extras for call in calls}))
    return Message(
        role=Role(role),
        content=text_of(message.get("content") or message.get("refusal")),
        tool_calls=tuple(
            ToolCall(id=call.id, name=call.name, arguments=_object_in(call.arguments))
            for call in calls
        ),
        tool_call_id=message.get("tool_call_id"),
        name=message.get("name"),
        extensions=given(**{EXTENSION: extension}),
    )


def _object_in(arguments: str) -> JsonObject:
    return value if isinstance(value := parse_json(arguments), dict) else {}


def _read_tool(tool: JsonObject) -> ToolSpec:
    if tool.get("type") != "function":
        raise Ungoverned(f"a tool of type {tool.get('type')}")
    function = tool["function"]
    described = given(
        description=function.get("description"), input_schema=function.get("parameters")
    )
    return ToolSpec(name=function["name"], **described)


def _write_request(request: ModelRequest, asked: JsonObject) -> JsonObject:
    limit = "max_tokens" if "max_tokens" in asked else "max_completion_tokens"
    output_format = asked.get("response_format")
    if request.output_schema != _schema_in(asked):
        output_format = request.output_schema and response_format(request.output_schema)
    return {key: asked[key] for key in _PASSED_ON & asked.keys()} | given(
        model=request.model,
        messages=[wire_message(message) for message in request.messages],
        tools=tools_as_written(request.tools, asked.get("tools"), _read_tool, wire_tool),
        temperature=request.temperature,
        response_format=output_format,
        **{limit: request.max_tokens},
        **(STREAMING if request.stream else {}),
    )


def _write_answer(response: ModelResponse, answer: Answer) -> JsonObject:
    message = wire_message(response.as_message())
    message["content"] = response.as_message().content or None
    for call, written in zip(response.tool_calls, message.get("tool_calls", ()), strict=True):
        # As `{}`, the caller would run it. The cut-off text itself has passed no guard.
        written["function"]["arguments"] = "{" if call.malformed else json.dumps(call.arguments)
    ending = response.finish_reason or "stop"
    if ending == REFUSAL:
        message["refusal"], message["content"] = message["content"], None
        ending = answer.stop_reason or "stop"
    usage = response.usage
    return {
        "id": "",
        "created": int(time.time()),
        **answer.facts,
        "object": "chat.completion",
        "model": response.model,
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {
            "total_tokens": usage.total_tokens,
            **answer.usage,
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
        },
    }


class _Chunks:
    def opening(self, so_far: JsonObject) -> Iterator[JsonObject]:
        self._head = {**so_far, "object": "chat.completion.chunk", "usage": None}
        yield self._chunk({"role": "assistant"})

    def text(self, piece: str) -> Iterator[JsonObject]:
        yield self._chunk({"content": piece})

    def ending(self, whole: JsonObject, asked: JsonObject) -> Iterator[JsonObject]:
        (choice,) = whole["choices"]
        rest = {k: v for k, v in choice["message"].items() if k not in ("role", "content")}
        calls = [{"index": index, **call} for index, call in enumerate(rest.get("tool_calls", ()))]
        if rest:
            yield self._chunk(rest | given(tool_calls=calls))
        yield self._chunk({}, choice["finish_reason"])
        if (asked.get("stream_options") or {}).get("include_usage"):
            yield {**self._head, "choices": [], "usage": whole["usage"]}

    def _chunk(self, delta: JsonObject, ending: str | None = None) -> JsonObject:
        return {**self._head, "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}


_API = ClientApi(
    vendor=OPENAI,
    path=CHAT_PATH,
    methods=("chat.completions.create", "chat.completions.parse", "chat.completions.stream"),
    answer_type=ChatAnswer,
    read_request=_read_request,
    write_request=_write_request,
    write_answer=_write_answer,
    event_writer=_Chunks,
)


def _sample() -> AdapterSample:
    answer = {"choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}]}
    messages = [{"role": "user", "content": "Say hello."}]
    return AdapterSample(
        sample_client(OPENAI, answer),
        lambda client: client.chat.completions.create(model="sample", messages=messages),
    )


@adapter(
    "client", wraps=("openai.OpenAI", "openai.AsyncOpenAI"), reaches=CLIENT_HOOKS, sample=_sample
)
class OpenAIAdapter:
    def bind(self, target: Any, binding: AdapterBinding) -> StandIn:
        return StandIn(_API, target, binding)
