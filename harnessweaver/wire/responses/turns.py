"""The items of a Responses conversation, read and written.

One assistant Message stands for several items: its reasoning, its text and its calls. Their order,
their ids and the reasoning itself are kept as the message's layout.
"""

import json
from collections.abc import Iterable, Iterator, Sequence

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import Role
from harnessweaver.contract.errors import Ungoverned
from harnessweaver.contract.models import Message
from harnessweaver.contract.tools import ToolCall
from harnessweaver.wire.fields import arguments_text, given, object_in, picked, text_of
from harnessweaver.wire.toolnames import wire_name

# Our key in a message's `extensions`. Under it: `layout` for an assistant's message, and `role`
# for a system message that was a `developer` item or the request's `instructions`.
EXTENSION = "openai_responses"
REASONING, MESSAGE, CALL, RESULT = "reasoning", "message", "function_call", "function_call_output"


def kind_of(item: JsonObject) -> str:
    return item.get("type") or MESSAGE


def is_the_models(item: JsonObject) -> bool:
    return kind_of(item) in (REASONING, CALL) or item.get("role") == "assistant"


def text_in(item: JsonObject) -> str:
    """A message item's text. The words of a refusal count as text."""
    content = item.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("refusal") or text_of([part]) for part in content)


def layout_of(items: Iterable[JsonObject]) -> JsonObject:
    """The extensions for these items: reasoning as it came, and the places of text and calls."""
    layout = []
    for item in items:
        if kind_of(item) == REASONING:
            layout.append(item)
        else:
            place = given(**picked(("id", "phase"), item), type=kind_of(item))
            layout.append(place | ({} if place["type"] == CALL else {"length": len(text_in(item))}))
    return {EXTENSION: {"layout": layout}} if layout else {}


def read_items(items: Iterable[JsonObject]) -> Iterator[Message]:
    turn: list[JsonObject] = []
    for item in items:
        if kind_of(item) not in (REASONING, MESSAGE, CALL, RESULT):
            raise Ungoverned(f"an item of type {kind_of(item)}", "Guards read only text.")
        if is_the_models(item):
            turn.append(item)
            continue
        if turn:
            yield _read_turn(turn)
        turn = []
        yield _read_item(item)
    if turn:
        yield _read_turn(turn)


def _read_turn(items: Sequence[JsonObject]) -> Message:
    return Message(
        role=Role.ASSISTANT,
        content="".join(text_in(item) for item in items if kind_of(item) == MESSAGE),
        tool_calls=tuple(_read_call(item) for item in items if kind_of(item) == CALL),
        extensions=layout_of(items),
    )


def _read_call(item: JsonObject) -> ToolCall:
    arguments = object_in(arguments_text(item.get("arguments")))
    return ToolCall(id=item["call_id"], name=item["name"], arguments=arguments)


def _read_item(item: JsonObject) -> Message:
    if kind_of(item) == RESULT:
        return Message.tool(item["call_id"], text_of(item.get("output")))
    role = item.get("role")
    if role == "developer":
        return system_message(text_of(item.get("content")), role)
    if role not in (Role.USER, Role.SYSTEM):
        raise Ungoverned(f"a message with the role {role}")
    return Message(role=Role(role), content=text_of(item.get("content")))


def system_message(text: str, role: str) -> Message:
    return Message(role=Role.SYSTEM, content=text, extensions={EXTENSION: {"role": role}})


def role_of(message: Message) -> str:
    return str(message.extensions.get(EXTENSION, {}).get("role", message.role.value))


def write_items(message: Message) -> list[JsonObject]:
    if message.role == Role.TOOL:
        return [{"type": RESULT, "call_id": message.tool_call_id, "output": message.content}]
    if message.role != Role.ASSISTANT:
        return [{"role": role_of(message), "content": message.content}]
    layout = list(message.extensions.get(EXTENSION, {}).get("layout", ()))
    if message.content and all(place["type"] != MESSAGE for place in layout):
        layout.append({"type": MESSAGE, "length": 0})
    lengths = [place["length"] for place in layout if place["type"] == MESSAGE]
    texts, calls, items = _split(message.content, lengths), iter(message.tool_calls), []
    for place in layout:
        if place["type"] == REASONING:
            items.append(place)
        elif place["type"] == MESSAGE:
            items.append(message_item(next(texts), place))
        elif call := next(calls, None):
            items.append(place | _write_call(call))
    return [*items, *map(_write_call, calls)]


def _split(text: str, lengths: Sequence[int]) -> Iterator[str]:
    """The text of each message item. If a guard has changed the text, the last one gets it all."""
    if sum(lengths) != len(text):
        lengths = [*[0] * (len(lengths) - 1), len(text)]
    for length in lengths:
        yield text[:length]
        text = text[length:]


def message_item(text: str, place: JsonObject) -> JsonObject:
    return {
        "type": MESSAGE,
        **picked(("id", "phase"), place),
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    }


def _write_call(call: ToolCall) -> JsonObject:
    name, arguments = wire_name(call.name), json.dumps(call.arguments)
    return {"type": CALL, "call_id": call.id, "name": name, "arguments": arguments}
