"""A Chat Completions request, read and written."""

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import Ungoverned
from harnessweaver.contract.models import ModelRequest
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.wire.chat.turns import read_message, write_message
from harnessweaver.wire.fields import given, picked, refuse_unknown, tools_as_written
from harnessweaver.wire.toolnames import wire_name

_STREAMING: JsonObject = {"stream": True, "stream_options": {"include_usage": True}}
_LIMITS = ("max_tokens", "max_completion_tokens")
_GOVERNED = {*_LIMITS, "model", "messages", "tools", "temperature", "response_format", *_STREAMING}
# These are safe to pass on: they give the model no text, and bring back nothing but its answer.
_PASSED_ON = {
    *("frequency_penalty", "logit_bias", "metadata", "min_p", "n", "parallel_tool_calls"),
    *("presence_penalty", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    *("reasoning_effort", "safety_identifier", "seed", "service_tier", "stop", "store"),
    *("tool_choice", "top_k", "top_p", "user", "verbosity"),
}
KNOWN_FIELDS = _GOVERNED | _PASSED_ON


def read_request(asked: JsonObject) -> ModelRequest:
    refuse_unknown(KNOWN_FIELDS, asked, "argument")
    if asked.get("n") not in (None, 1):
        raise Ungoverned("more than one choice (n)")
    return ModelRequest(
        model=asked["model"],
        messages=tuple(map(read_message, asked["messages"])),
        tools=tuple(map(_read_tool, asked.get("tools") or ())),
        output_schema=_schema_in(asked),
        temperature=asked.get("temperature"),
        max_tokens=asked.get("max_completion_tokens") or asked.get("max_tokens"),
        stream=bool(asked.get("stream")),
        # The caller is given the finish reason, and decides for itself.
        allow_truncated=True,
    )


def write_request(request: ModelRequest, asked: JsonObject) -> JsonObject:
    limit = "max_tokens" if "max_tokens" in asked else "max_completion_tokens"
    output_format = asked.get("response_format")
    if request.output_schema != _schema_in(asked):
        output_format = request.output_schema and _response_format(request.output_schema)
    return picked(_PASSED_ON, asked) | given(
        model=request.model,
        messages=[write_message(message) for message in request.messages],
        tools=tools_as_written(request.tools, asked.get("tools"), _read_tool, _write_tool),
        temperature=request.temperature,
        response_format=output_format,
        **{limit: request.max_tokens},
        **(_STREAMING if request.stream else {}),
    )


def _schema_in(asked: JsonObject) -> JsonObject | None:
    schema: JsonObject = (asked.get("response_format") or {}).get("json_schema") or {}
    return schema.get("schema")


def _response_format(schema: JsonObject) -> JsonObject:
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def _read_tool(tool: JsonObject) -> ToolSpec:
    if tool.get("type") != "function":
        raise Ungoverned(f"a tool of type {tool.get('type')}")
    function = tool["function"]
    described = given(
        description=function.get("description"), input_schema=function.get("parameters")
    )
    return ToolSpec(name=function["name"], **described)


def _write_tool(tool: ToolSpec) -> JsonObject:
    function = given(
        name=wire_name(tool.name),
        description=tool.description,
        parameters={"properties": {}, **tool.input_schema},
    )
    return {"type": "function", "function": function}
