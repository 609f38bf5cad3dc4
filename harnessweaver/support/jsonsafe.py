"""Turn any value into one that JSON, SQLite and PostgreSQL all hold alike."""

import base64
import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from datetime import date, time, timedelta
from enum import Enum
from typing import Any

from pydantic import BaseModel

from harnessweaver.contract.base import Json

MAX_DEPTH = 100

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Python refuses to print integers of more than about 14,000 bits.
_MAX_INTEGER_BITS = 14_000


def clean_text(text: str) -> str:
    """Replace NUL and halves of surrogate pairs with U+FFFD. Valid text is untouched."""
    if (text.isascii() and "\x00" not in text) or not _UNSTORABLE.search(text):
        return text
    rejoined = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return rejoined.replace("\x00", "\ufffd")


def to_json(value: Any, _depth: int = 0) -> Json:
    """A copy made of plain JSON values. Nesting past MAX_DEPTH, cycles included, is cut off."""
    kind = type(value)
    if kind is str:
        return clean_text(value)
    if value is None or kind is bool:
        return value
    if kind is int:
        return value if value.bit_length() <= _MAX_INTEGER_BITS else hex(value)
    if _depth > MAX_DEPTH:
        return "[nested too deeply]"
    if isinstance(value, (list, tuple)):
        return [to_json(item, _depth + 1) for item in value]
    if kind is dict or isinstance(value, Mapping):
        return {
            clean_text(key) if type(key) is str else _key(key): to_json(item, _depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, Enum):
        return to_json(value.value, _depth)
    if isinstance(value, int):
        return to_json(int(value))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return to_json(_simplified(value), _depth)


def _key(key: object) -> str:
    plain = to_json(key)
    return plain if isinstance(plain, str) else json.dumps(plain)


def _simplified(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    # Joining drops any subclass of str, which would otherwise come back here for ever.
    return "".join(iter(str(value)))


def too_deep(*values: Json) -> bool:
    """Whether lists and objects nest past MAX_DEPTH."""
    level = list(values)
    for _ in range(MAX_DEPTH + 1):
        containers = {id(item): item for item in level if isinstance(item, (dict, list, tuple))}
        if not containers:
            return False
        level = []
        for item in containers.values():
            level += item.values() if isinstance(item, dict) else item
    return True


def strings_in(value: Json) -> Iterator[str]:
    """Every string in a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from strings_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)


def replace_strings(value: Json, replacements: Mapping[str, str]) -> Json:
    """A copy with whole strings swapped. Keys that would collide are numbered, not merged."""
    if isinstance(value, str):
        return replacements.get(value, value)
    if isinstance(value, list):
        return [replace_strings(item, replacements) for item in value]
    if not isinstance(value, dict):
        return value
    replaced: dict[str, Json] = {}
    for key, item in value.items():
        new_key = replacements.get(key, key)
        while new_key in replaced:
            new_key = f"{new_key} ({len(replaced) + 1})"
        replaced[new_key] = replace_strings(item, replacements)
    return replaced


def as_text(value: Json) -> str:
    """A value as a model is shown it: a string as it is, anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value)


_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest_of(value: Json) -> str:
    """A short fingerprint that ignores the order of keys."""
    return hashlib.blake2b(_canonical(value).encode(), digest_size=12).hexdigest()
