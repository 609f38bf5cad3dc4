"""Sift a Chat Completions request."""

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import Role
from harnessweaver.contract.errors import Ungoverned
from harnessweaver.wire.chat.request import KNOWN_FIELDS
from harnessweaver.wire.chat.turns import RETURNED_FIELD
from harnessweaver.wire.sifting import Sieve, objects_in

_UNREADABLE = {"audio": "audio", "web_search_options": "web_search"}
_USE_FUNCTIONS = "Offer it under tools, with the type function."


def sift(asked: JsonObject, sieve: Sieve) -> JsonObject:
    if asked.get("functions") or asked.get("function_call"):
        raise Ungoverned("a tool that is offered under functions", _USE_FUNCTIONS)
    messages = objects_in(asked, "messages", required=True)
    return {
        "model": None,
        **sieve.request(asked, KNOWN_FIELDS, _UNREADABLE),
        "messages": [_message(message, sieve) for message in messages],
        "tools": sieve.tools(asked, _tool),
    }


def _message(message: JsonObject, sieve: Sieve) -> JsonObject:
    role, known = message.get("role"), ["role", "name", "tool_calls", "tool_call_id"]
    if role == Role.ASSISTANT:
        known += filter(RETURNED_FIELD.search, message)
    if message.get("audio"):
        sieve.unreadable.add("audio")
    for call in objects_in(message, "tool_calls"):
        sieve.arguments(call.get("function") or {}, "arguments")
    call_id = message.get("tool_call_id") if role == Role.TOOL else None
    content = sieve.content(message, "content", role, call_id)
    return sieve.fields(message, known, opaque=("content", "audio")) | {"content": content}


def _tool(tool: JsonObject) -> JsonObject | None:
    if tool.get("type") == "custom":
        raise Ungoverned("a tool of type custom", _USE_FUNCTIONS)
    return tool if tool.get("type") == "function" else None
