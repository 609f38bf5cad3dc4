"""Sift a Messages request."""

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import Role
from harnessweaver.wire.messages.request import KNOWN_FIELDS
from harnessweaver.wire.sifting import VENDOR_STATE, Sieve, name_of, objects_in

_UNREADABLE = {"container": VENDOR_STATE, "mcp_servers": "mcp"}
# The vendor defines these tools, but the client runs them, and their calls are ordinary ones.
_RUN_BY_THE_CLIENT = ("bash", "computer", "memory", "text_editor")


def sift(asked: JsonObject, sieve: Sieve) -> JsonObject:
    turns = objects_in(asked, "messages", required=True)
    return {
        "model": None,
        "max_tokens": None,
        **sieve.request(asked, KNOWN_FIELDS, _UNREADABLE),
        "system": sieve.content(asked, "system", Role.SYSTEM) or None,
        "messages": [_turn(turn, sieve) for turn in turns],
        "tools": sieve.tools(asked, _tool),
    }


def _turn(turn: JsonObject, sieve: Sieve) -> JsonObject:
    role = turn["role"]
    sieve.fields(turn, ("role", "content"))
    if not isinstance(turn.get("content"), list):
        return {"role": role, "content": sieve.text(turn, "content", role)}
    blocks = (_block(block, role, sieve) for block in objects_in(turn, "content"))
    return {"role": role, "content": [block for block in blocks if block is not None]}


def _block(block: JsonObject, role: str, sieve: Sieve) -> JsonObject | None:
    match block.get("type"):
        case "thinking" | "redacted_thinking":
            return block
        case "tool_use":
            sieve.arguments(block, "input")
            return sieve.fields(block, ("type", "id", "name", "input", "cache_control"))
        case "tool_result":
            content = sieve.content(block, "content", Role.TOOL, block["tool_use_id"])
            known = ("type", "tool_use_id", "is_error", "cache_control")
            return sieve.fields(block, known, opaque=("content",)) | {"content": content}
        case "server_tool_use":
            sieve.unreadable.add(name_of(block.get("name")))
            return None
    return sieve.part(block, role)


def _tool(tool: JsonObject) -> JsonObject | None:
    if tool.get("type") in (None, "custom"):
        return tool
    return {"name": tool["name"]} if name_of(tool["type"]) in _RUN_BY_THE_CLIENT else None
