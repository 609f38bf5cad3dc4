"""The content blocks of one turn of a Messages conversation, read and written."""

from collections.abc import Iterator, Sequence
from itertools import islice

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import Role
from harnessweaver.contract.errors import Ungoverned
from harnessweaver.contract.models import Message
from harnessweaver.contract.tools import ToolCall
from harnessweaver.wire.fields import given, text_of
from harnessweaver.wire.toolnames import wire_name

# Our key in a message's `extensions`. Under it: `layout`, `fields` for the last block, and
# `inline` for a system message that stood among the turns.
EXTENSION = "anthropic"

_VISIBLE = ("text", "tool_use")
_ASSISTANT_BLOCKS = ("text", "tool_use", "thinking", "redacted_thinking")


def read_turn(turn: JsonObject, *, inline: bool = True) -> Iterator[Message]:
    """`inline` is False for the request's own `system` field."""
    role, content = turn.get("role"), turn.get("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    if role == Role.ASSISTANT:
        yield _read_assistant(blocks)
    elif role == Role.USER:
        yield from map(_read_user_block, blocks)
    elif role == Role.SYSTEM:
        for block in blocks:
            kept = _extensions(block, inline=inline or None)
            yield Message(role=Role.SYSTEM, content=text_of([block]), extensions=kept)
    else:
        raise Ungoverned(f"a message with the role {role}")


def _read_user_block(block: JsonObject) -> Message:
    if block.get("type") != "tool_result":
        return Message(role=Role.USER, content=text_of([block]), extensions=_extensions(block))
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
        extensions=_extensions(blocks[-1] if blocks else {}, layout=layout_of(blocks)),
    )


def _extensions(block: JsonObject, **more: Json) -> JsonObject:
    fields = given(cache_control=block.get("cache_control"), is_error=block.get("is_error"))
    return given(**{EXTENSION: given(fields=fields, **more)})


def layout_of(blocks: Sequence[JsonObject]) -> list[JsonObject]:
    """Thinking blocks as they came, with the places of the text and the calls between them."""
    if all(block["type"] in _VISIBLE for block in blocks):
        return []
    return [{"type": block["type"]} if block["type"] in _VISIBLE else block for block in blocks]


def write_blocks(message: Message) -> list[JsonObject]:
    kept = message.extensions.get(EXTENSION, {})
    blocks: list[JsonObject] = []
    if message.role == Role.TOOL:
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id}
        blocks.append(result | given(content=message.content))
    else:
        texts = iter([{"type": "text", "text": message.content}] if message.content.strip() else [])
        calls = (
            {
                "type": "tool_use",
                "id": call.id,
                "name": wire_name(call.name),
                "input": call.arguments,
            }
            for call in message.tool_calls
        )
        visible: dict[str, Iterator[JsonObject]] = {"text": texts, "tool_use": calls}
        for place in kept.get("layout", ()):
            blocks += islice(visible[place["type"]], 1) if place["type"] in visible else [place]
        blocks += [*texts, *calls]
    if blocks:
        blocks[-1] = blocks[-1] | kept.get("fields", {})
    return blocks
