"""Sorts what a client's request holds: texts for the guards, and things that they can't read."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import Role
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.wire.fields import TEXT_PARTS, parse_json

VENDOR_STATE = "vendor_state"

# Each dialect has its own words for a thing, and a task allows it under one name.
_NAMES = {
    **dict.fromkeys(("image", "image_url", "input_image"), "images"),
    **dict.fromkeys(("container_upload", "document", "file", "input_file"), "files"),
    "input_audio": "audio",
    **dict.fromkeys(("compaction", "item_reference"), VENDOR_STATE),
    **dict.fromkeys(("bash_code_execution", "text_editor_code_execution"), "code_execution"),
}
# What the type of a vendor's tool, of its call or of its result adds to the tool's name.
_ENDINGS = re.compile(r"(?<=^mcp)_.*|(_preview)?(_20[\d_]{6,8})?(_call(_output)?|_tool_result)?$")
# With these, a proxy behind us would choose another model or server than the one that we checked.
_REROUTING = ("api_base", "base_url", "fallbacks", "models")
_LONGEST_NAME = 64


def name_of(kind: Json) -> str:
    """The name under which a task allows a content part, an item or a tool of this type."""
    name = _ENDINGS.sub("", str(kind)[:_LONGEST_NAME], count=1)
    return _NAMES.get(name, name)


class Text(NamedTuple):
    """A place in a body that holds something for the model to read."""

    holder: Any
    key: str
    # None for a field that we don't know, whose value may be any JSON.
    role: str | None = None
    # For a tool's result: the id of the call that it answers.
    call_id: str | None = None
    # Arguments that are JSON in a string are guarded as values, so that they stay JSON.
    is_encoded: bool = False

    def read(self) -> Json:
        value = self.holder[self.key]
        return (parse_json(value) or value) if self.is_encoded else value

    def write(self, value: Json) -> None:
        is_as_is = not self.is_encoded or isinstance(value, str)
        self.holder[self.key] = value if is_as_is else json.dumps(value)


@dataclass
class Sieve:
    """A dialect's `sift` shows it each part of a body, and keeps what `read_request` can read."""

    texts: list[Text] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)

    def request(
        self, asked: JsonObject, known: Collection[str], unreadable: dict[str, str]
    ) -> JsonObject:
        """`unreadable` has the fields that need allowing, each with the name that allows it."""
        named = {name: name for name in _REROUTING} | unreadable
        # An empty object switches a feature on too, with its default settings.
        is_set = (key for key in named if asked.get(key) not in (None, False, "", []))
        self.unreadable.update(named[key] for key in is_set)
        return self.fields(asked, known, opaque=named)

    def fields(
        self, holder: JsonObject, known: Collection[str], opaque: Collection[str] = ()
    ) -> JsonObject:
        """The known fields. Any other may give the model text, so it is for the guards."""
        kept = {}
        for key, value in holder.items():
            if key in known:
                kept[key] = value
            elif key not in opaque and value and isinstance(value, str | list | dict):
                self.texts.append(Text(holder, key))
        return kept

    def content(
        self, holder: JsonObject, key: str, role: Json, call_id: str | None = None
    ) -> str | list[JsonObject]:
        """A string or a list of parts, with only the parts that are text."""
        role = Role.SYSTEM if role == "developer" else role
        if not isinstance(content := holder.get(key), list):
            return self.text(holder, key, role, call_id) if content is not None else ""
        parts = (self.part(part, role, call_id) for part in objects_in(holder, key))
        return [part for part in parts if part is not None]

    def part(self, part: JsonObject, role: str, call_id: str | None = None) -> JsonObject | None:
        kind = part.get("type")
        if kind not in (*TEXT_PARTS, "refusal"):
            self.unreadable.add(name_of(kind))
            return None
        key = "refusal" if kind == "refusal" else "text"
        known = self.fields(part, ("cache_control",), opaque=("type", key))
        return known | {"type": "text", "text": self.text(part, key, role, call_id)}

    def text(self, holder: JsonObject, key: str, role: str, call_id: str | None = None) -> str:
        if not isinstance(text := holder.get(key), str):
            raise ValidationFailed(f"The request's field {key} must be text.", param=key)
        if text:
            self.texts.append(Text(holder, key, role, call_id))
        return text

    def arguments(self, call: JsonObject, key: str) -> None:
        """Those of an earlier call, which hold real values where the model saw placeholders."""
        if arguments := call.get(key):
            is_encoded = isinstance(arguments, str)
            self.texts.append(Text(call, key, Role.ASSISTANT, is_encoded=is_encoded))

    def tools(
        self, asked: JsonObject, read: Callable[[JsonObject], JsonObject | None]
    ) -> list[JsonObject]:
        """`read` gives None for a tool that the vendor runs."""
        kept = []
        for tool in objects_in(asked, "tools"):
            if (readable := read(tool)) is None:
                self.unreadable.add(name_of(tool.get("type")))
            else:
                kept.append(readable)
        return kept


def objects_in(holder: JsonObject, key: str, *, required: bool = False) -> list[JsonObject]:
    items = holder.get(key)
    if items is None and not required:
        return []
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise ValidationFailed(f"The request's field {key} must be a list of objects.", param=key)
    return items
