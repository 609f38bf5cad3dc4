"""Sift a Responses request."""

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import Role
from harnessweaver.contract.errors import Ungoverned
from harnessweaver.wire.responses.request import HELD_BY_THE_SERVER, KNOWN_FIELDS
from harnessweaver.wire.responses.turns import CALL, MESSAGE, REASONING, RESULT, kind_of
from harnessweaver.wire.sifting import VENDOR_STATE, Sieve, name_of, objects_in

_UNREADABLE = dict.fromkeys(HELD_BY_THE_SERVER, VENDOR_STATE)
_FIELDS = KNOWN_FIELDS - {"include"}
# The client runs these, but their calls aren't functions' calls, so no manifest could govern them.
_NOT_FUNCTIONS = {
    *("apply_patch", "computer", "computer_use", "custom", "custom_tool", "local_shell"),
    *("namespace", "shell"),
}


def sift(asked: JsonObject, sieve: Sieve) -> JsonObject:
    if asked.get("background"):
        raise Ungoverned("an answer that is fetched later (background)")
    readable = sieve.request(asked, _FIELDS, _UNREADABLE)
    if asked.get("instructions"):
        sieve.text(asked, "instructions", Role.SYSTEM)
    if isinstance(asked.get("input"), str):
        sieve.text(asked, "input", Role.USER)
    else:
        items = (_item(item, sieve) for item in objects_in(asked, "input"))
        readable["input"] = [item for item in items if item is not None]
    return readable | {"tools": sieve.tools(asked, _tool)}


def _item(item: JsonObject, sieve: Sieve) -> JsonObject | None:
    kind, known = kind_of(item), ("type", "id", "status", "role", "phase", "call_id", "name")
    if kind == REASONING:
        return item
    if kind == CALL:
        sieve.arguments(item, "arguments")
        return sieve.fields(item, (*known, "arguments"))
    if kind == RESULT:
        output = sieve.content(item, "output", Role.TOOL, item["call_id"])
        return sieve.fields(item, known, opaque=("output",)) | {"output": output}
    if kind == MESSAGE and "role" in item:
        content = sieve.content(item, "content", item["role"])
        return sieve.fields(item, known, opaque=("content",)) | {"content": content}
    _refuse_unless_the_vendors(kind)
    # An item with nothing but an id refers to one that the vendor keeps.
    sieve.unreadable.add(VENDOR_STATE if kind == MESSAGE else name_of(kind))
    return None


def _tool(tool: JsonObject) -> JsonObject | None:
    _refuse_unless_the_vendors(tool.get("type"))
    return tool if tool.get("type") == "function" else None


def _refuse_unless_the_vendors(kind: object) -> None:
    if (name := name_of(kind)) in _NOT_FUNCTIONS:
        raise Ungoverned(f"a tool of type {name}", "Offer it with the type function.")
