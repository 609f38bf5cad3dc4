"""One message of a Chat Completions conversation, read and written."""

import json
import re

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import Role
from harnessweaver.contract.errors import Ungoverned
from harnessweaver.contract.models import Message
from harnessweaver.contract.tools import ToolCall
from harnessweaver.wire.chat.toolcalls import read_call
from harnessweaver.wire.fields import (
    given,
    object_in,
    refuse_unknown,
    text_of,
)
from harnessweaver.wire.toolnames import wire_name

# Our key in a message's `extensions`. Under it: `fields`, `parts`, and `calls` by id.
EXTENSION = "openai"
# The names that servers give to the fields of a message that they want back on the next turn.
RETURNED_FIELD = re.compile("reasoning|thinking|thought|signature|encrypted|^extra_content$")

_MESSAGE_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id", "refusal", "parsed"}


def read_message(message: JsonObject) -> Message:
    role = message.get("role")
    if role not in (*Role, "developer"):
        raise Ungoverned(f"a message with the role {role}")
    kept = {key: message[key] for key in filter(RETURNED_FIELD.search, message)}
    kept = kept if role == Role.ASSISTANT else {}
    refuse_unknown(_MESSAGE_FIELDS | kept.keys(), message, "message field")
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
            ToolCall(id=call.id, name=call.name, arguments=object_in(call.arguments))
            for call in calls
        ),
        tool_call_id=message.get("tool_call_id"),
        name=message.get("name"),
        extensions=given(**{EXTENSION: extension}),
    )


def write_message(message: Message) -> JsonObject:
    kept = message.extensions.get(EXTENSION, {})
    content: object = message.content
    if kept.get("parts"):
        content = [*kept["parts"], *([{"type": "text", "text": content}] if content else [])]
    extras = kept.get("calls", {})
    calls = [{**extras.get(call.id, {}), **_write_call(call)} for call in message.tool_calls]
    return {
        "role": message.role.value,
        **kept.get("fields", {}),
        "content": content or (None if calls else ""),
        **given(
            tool_calls=calls,
            tool_call_id=message.tool_call_id,
            name=None if message.role == Role.TOOL else message.name,
        ),
    }


def _write_call(call: ToolCall) -> JsonObject:
    function = {"name": wire_name(call.name), "arguments": json.dumps(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}
