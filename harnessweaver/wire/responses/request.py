"""A Responses request, read and written."""

from collections.abc import Sequence

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import Ungoverned
from harnessweaver.contract.models import Message, ModelRequest
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.wire.fields import given, picked, refuse_unknown, tools_as_written
from harnessweaver.wire.responses.turns import (
    MESSAGE,
    REASONING,
    is_the_models,
    kind_of,
    read_items,
    role_of,
    system_message,
    text_in,
    write_items,
)
from harnessweaver.wire.toolnames import wire_name

_GOVERNED = {
    *("input", "instructions", "max_output_tokens", "model", "stream", "stream_options"),
    *("temperature", "text", "tools"),
}
# These are safe to pass on: they give the model no text, and bring back nothing but its answer.
_PASSED_ON = {
    *("include", "max_tool_calls", "metadata", "parallel_tool_calls", "prompt_cache_key"),
    *("prompt_cache_options", "prompt_cache_retention", "reasoning", "safety_identifier"),
    *("service_tier", "store", "tool_choice", "top_p", "truncation", "user"),
}
KNOWN_FIELDS = _GOVERNED | _PASSED_ON
# These give the model text that the server holds, and that no guard sees.
HELD_BY_THE_SERVER = ("previous_response_id", "conversation", "prompt")
_INSTRUCTIONS = "instructions"


def read_request(asked: JsonObject) -> ModelRequest:
    for name in filter(asked.get, HELD_BY_THE_SERVER):
        raise Ungoverned(f"the argument {name}", "Send the whole conversation as input.")
    refuse_unknown(KNOWN_FIELDS, asked, "argument")
    included = dict.fromkeys(asked.get("include") or (), True)
    refuse_unknown({"reasoning.encrypted_content"}, included, "included data")
    items, instructions = asked.get("input") or (), asked.get(_INSTRUCTIONS)
    return ModelRequest(
        model=asked.get("model"),
        messages=(
            *([system_message(instructions, _INSTRUCTIONS)] if instructions else ()),
            *([Message.user(items)] if isinstance(items, str) else read_items(items)),
        ),
        tools=tuple(map(_read_tool, asked.get("tools") or ())),
        output_schema=_schema_in(asked),
        temperature=asked.get("temperature"),
        max_tokens=asked.get("max_output_tokens"),
        stream=bool(asked.get("stream")),
        # The caller is given the status `incomplete`, and decides for itself.
        allow_truncated=True,
    )


def write_request(request: ModelRequest, asked: JsonObject) -> JsonObject:
    text, schema = asked.get("text") or {}, request.output_schema
    if schema != _schema_in(asked):
        output_format = {"type": "json_schema", "name": "answer", "schema": schema, "strict": False}
        text = text | {"format": schema and output_format}
    instructions = [each.content for each in request.messages if role_of(each) == _INSTRUCTIONS]
    conversation = [each for each in request.messages if role_of(each) != _INSTRUCTIONS]
    return picked(_PASSED_ON, asked) | given(
        model=request.model,
        instructions="\n\n".join(instructions),
        input=_write_input(conversation),
        tools=tools_as_written(request.tools, asked.get("tools"), _read_tool, _write_tool),
        temperature=request.temperature,
        max_output_tokens=request.max_tokens,
        text=given(**text),
        stream=request.stream or None,
    )


def _write_input(messages: Sequence[Message]) -> list[JsonObject]:
    """The API refuses reasoning that isn't followed by the text or the call that it led to."""
    backwards: list[JsonObject] = []
    for item in reversed([item for message in messages for item in write_items(message)]):
        if kind_of(item) == REASONING and not (backwards and is_the_models(backwards[-1])):
            continue
        if kind_of(item) == MESSAGE and is_the_models(item) and not text_in(item):
            continue
        backwards.append(item)
    return backwards[::-1]


def _schema_in(asked: JsonObject) -> JsonObject | None:
    output_format: JsonObject = (asked.get("text") or {}).get("format") or {}
    return output_format.get("schema")


def _read_tool(tool: JsonObject) -> ToolSpec:
    if tool.get("type") != "function":
        raise Ungoverned(f"a tool of type {tool.get('type')}")
    described = given(description=tool.get("description"), input_schema=tool.get("parameters"))
    return ToolSpec(name=tool["name"], **described)


def _write_tool(tool: ToolSpec) -> JsonObject:
    return given(
        type="function",
        name=wire_name(tool.name),
        description=tool.description,
        parameters={"properties": {}, **tool.input_schema},
        # Unless it is told otherwise, this API makes every optional argument a required one.
        strict=False,
    )
