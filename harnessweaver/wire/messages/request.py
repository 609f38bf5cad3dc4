"""A Messages request, read and written."""

from collections.abc import Sequence

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import Role
from harnessweaver.contract.errors import Ungoverned
from harnessweaver.contract.models import Message, ModelRequest
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.wire.fields import given, picked, refuse_unknown, tools_as_written
from harnessweaver.wire.messages.turns import EXTENSION, read_turn, write_blocks
from harnessweaver.wire.toolnames import wire_name

_GOVERNED = {
    *("max_tokens", "messages", "model", "output_config", "stream", "system", "temperature"),
    "tools",
}
# These are safe to pass on: they give the model no text, and bring back nothing but its answer.
_PASSED_ON = {
    *("cache_control", "inference_geo", "metadata", "service_tier", "speed", "stop_sequences"),
    *("thinking", "tool_choice", "top_k", "top_p"),
}
KNOWN_FIELDS = _GOVERNED | _PASSED_ON
# The API has no default for max_tokens, and refuses a turn without content.
_MAX_TOKENS = 4096
_NOTHING_SAID = {"type": "text", "text": "(empty)"}


def read_request(asked: JsonObject) -> ModelRequest:
    refuse_unknown(KNOWN_FIELDS, asked, "argument")
    system = read_turn({"role": "system", "content": asked.get("system")}, inline=False)
    return ModelRequest(
        model=asked["model"],
        messages=(*system, *(each for turn in asked["messages"] for each in read_turn(turn))),
        tools=tuple(map(_read_tool, asked.get("tools") or ())),
        output_schema=((asked.get("output_config") or {}).get("format") or {}).get("schema"),
        temperature=asked.get("temperature"),
        max_tokens=asked["max_tokens"],
        stream=bool(asked.get("stream")),
        # The caller is given the stop reason, and decides for itself.
        allow_truncated=True,
    )


def write_request(request: ModelRequest, asked: JsonObject) -> JsonObject:
    schema = request.output_schema
    output_format = {"format": schema and {"type": "json_schema", "schema": schema}}
    return picked(_PASSED_ON, asked) | given(
        model=request.model,
        max_tokens=request.max_tokens or _MAX_TOKENS,
        **_write_conversation(request.messages),
        tools=tools_as_written(request.tools, asked.get("tools"), _read_tool, _write_tool),
        temperature=request.temperature,
        output_config=given(**(asked.get("output_config") or {}) | output_format),
        stream=request.stream or None,
    )


def _read_tool(tool: JsonObject) -> ToolSpec:
    if tool.get("type") not in (None, "custom"):
        raise Ungoverned(f"a tool of type {tool['type']}")
    described = given(description=tool.get("description"), input_schema=tool.get("input_schema"))
    return ToolSpec(name=tool["name"], **described)


def _write_tool(tool: ToolSpec) -> JsonObject:
    return given(
        name=wire_name(tool.name),
        description=tool.description,
        input_schema={"type": "object", **tool.input_schema},
    )


def _write_conversation(messages: Sequence[Message]) -> JsonObject:
    """`system` and `messages`. Neighbours of one role share a turn, as the API requires.

    Only some models take a system message among the turns, so one stays there only if the
    caller's own request had it there.
    """
    system: list[JsonObject] = []
    turns: list[JsonObject] = []
    for message in messages:
        role = "user" if message.role == Role.TOOL else message.role.value
        if role == "system" and not message.extensions.get(EXTENSION, {}).get("inline"):
            system += write_blocks(message)
        elif turns and turns[-1]["role"] == role:
            turns[-1]["content"] += write_blocks(message)
        else:
            turns.append({"role": role, "content": write_blocks(message)})
    turns = turns or [{"role": "user", "content": []}]
    for turn in turns:
        turn["content"] = _plain(turn["content"] or [_NOTHING_SAID])
    return given(system=_plain(system), messages=turns)


def _plain(blocks: list[JsonObject]) -> Json:
    lone_text = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
    return blocks[0]["text"] if lone_text else blocks
