"""Small readers and writers of JSON fields that the dialects share."""

import json
import math
from collections.abc import Callable, Collection, Iterable
from typing import NoReturn

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import Ungoverned
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.support.jsonsafe import to_json, too_deep

TEXT_PARTS = ("text", "input_text", "output_text")


def given(**fields: object) -> JsonObject:
    """The fields that have a value. They are left out because servers differ on null and `[]`."""
    return {key: value for key, value in fields.items() if value not in (None, [], {}, "")}


def picked(names: Collection[str], fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if name in names}


def others(known: Collection[str], fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if name not in known}


def refuse_unknown(known: Collection[str], fields: JsonObject, what: str) -> None:
    """Refuse any field that has a value and is not known to be safe."""
    for name, value in fields.items():
        if name not in known and value not in (None, False, []):
            raise Ungoverned(f"the {what} {name}")


def text_of(content: Json) -> str:
    """A string, or a list of text parts, as one string."""
    if not isinstance(content, list):
        return content or ""
    for part in content:
        if part.get("type") not in TEXT_PARTS:
            raise Ungoverned(f"content of type {part.get('type')}", "Guards read only text.")
    return "\n".join(part["text"] for part in content)


def tools_as_written(
    tools: Iterable[ToolSpec],
    written: Iterable[JsonObject] | None,
    read: Callable[[JsonObject], ToolSpec],
    write: Callable[[ToolSpec], JsonObject],
) -> list[JsonObject]:
    """A tool that no control changed goes out in the caller's words, with flags like `strict`."""
    originals = [(read(tool), tool) for tool in written or ()]
    return [next((raw for spec, raw in originals if spec == tool), write(tool)) for tool in tools]


def arguments_text(arguments: Json) -> str:
    """A call's arguments as JSON text. Some servers send the object itself."""
    return (arguments or "") if isinstance(arguments, str | None) else json.dumps(arguments)


def object_in(text: str) -> JsonObject:
    return value if isinstance(value := parse_json(text), dict) else {}


def parse_json(text: str) -> Json:
    """None for anything but strict JSON. Nothing is repaired."""
    try:
        value = json.loads(text, parse_constant=_refuse, parse_float=_finite)
    except (ValueError, RecursionError):
        return None
    return None if too_deep(value) else to_json(value)


def _finite(number: str) -> float:
    return value if math.isfinite(value := float(number)) else _refuse(number)


def _refuse(_: str) -> NoReturn:
    raise ValueError("JSON has no such number")
