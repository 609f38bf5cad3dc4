"""Turn any value into one that JSON, SQLite and PostgreSQL all hold alike."""

import base64
import dataclasses
import hashlib
import json
import math
import re
import sys
from collections import Counter, OrderedDict, UserList, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, ValuesView
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, RootModel
from pydantic.fields import FieldInfo

from harnessweaver.contract.base import Json

MAX_DEPTH = 100
# How much repeated and lazily made values may add to a copy, counted in small values.
EXPANSION_BUDGET = 2_000_000

_SMALL = 2_000
_SMALL_DEPTH = 12
_CONTAINER_COST = 8
_LAZY_ITEM_COST = 4
_CHARACTERS_PER_UNIT = 64
_LONG_TEXT = 128
_TOO_LARGE = "[cut: too large]"
# Containers that hold their items, and run no code of their own to give them.
_STORED_MAPPINGS = frozenset({dict, OrderedDict, defaultdict, Counter})
_STORED_SEQUENCES = tuple(kind.__iter__ for kind in (list, tuple, set, frozenset, deque))

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Python refuses to print integers of more than about 14,000 bits.
_MAX_INTEGER_BITS = 14_000


def clean_text(text: str) -> str:
    """Replace NUL and halves of surrogate pairs with U+FFFD. Valid text is untouched."""
    if (text.isascii() and "\x00" not in text) or not _UNSTORABLE.search(text):
        return text
    rejoined = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return rejoined.replace("\x00", "\ufffd")


def to_json(value: Any) -> Json:
    """A copy made of plain JSON values. It never raises, and always ends.

    A note in brackets stands in for what JSON can't hold: a cycle, nesting past MAX_DEPTH, an
    object that fails to be read, and what is left once EXPANSION_BUDGET is spent.
    """
    try:
        return _copy_small(value, [_SMALL], 0)
    # Whatever stopped the quick way, such as a stack that was nearly full, the careful one notes.
    except Exception:
        return _Conversion().convert(value, 0)


class _NotSmall(Exception):
    pass


def _copy_small(value: Any, room: list[int], depth: int) -> Json:
    """Nearly every value is plain JSON, and too small to need the bookkeeping of `_Conversion`.

    `room` holds how much more the whole copy may take, so a cycle or a repetition ends it too.
    """
    kind = type(value)
    if kind is str:
        room[0] -= len(value) // _CHARACTERS_PER_UNIT
        if room[0] >= 0:
            return clean_text(value)
    elif value is None or kind is bool or (kind is int and value.bit_length() <= _LONG_TEXT):
        return value
    elif kind is float:
        return value if math.isfinite(value) else None
    elif kind in (dict, list, tuple) and depth < _SMALL_DEPTH:
        room[0] -= len(value)
        if room[0] >= 0 and kind is not dict:
            return [_copy_small(item, room, depth + 1) for item in value]
        if room[0] >= 0 and set(map(type, value)) <= {str}:
            return {
                _copy_small(key, room, depth): _copy_small(item, room, depth + 1)
                for key, item in value.items()
            }
    raise _NotSmall


class _OverBudget(Exception):
    pass


class _Conversion:
    """One walk over a value.

    What already lies in memory is copied once for free, however large. The budget pays only for
    what can be far larger than its source: an object that is met again, and whatever a lazy
    container makes up as it is read.
    """

    __slots__ = ("_budget", "_cuts", "_enclosing", "_is_lazy", "_is_probing", "_seen")

    def __init__(self) -> None:
        self._budget = EXPANSION_BUDGET
        self._cuts = 0
        self._enclosing: set[int] = set()
        # The objects are held so that their ids are not given to others.
        self._seen: dict[int, object] = {}
        self._is_lazy = False
        self._is_probing = False

    def convert(self, value: Any, depth: int) -> Json:
        kind = type(value)
        if kind is str and len(value) < _LONG_TEXT:
            return clean_text(value)
        if value is None or kind is bool:
            return value
        if kind is int and value.bit_length() <= _LONG_TEXT:
            return value
        if kind is float:
            return value if math.isfinite(value) else None
        if (identity := id(value)) in self._enclosing:
            return self._cut("[circular reference]")
        self._enclosing.add(identity)
        try:
            return self._expand(value, depth)
        except _OverBudget:
            return self._cut(_TOO_LARGE)
        except (Exception, SystemExit):
            return self._cut(f"[unreadable {kind.__name__}]")
        finally:
            self._enclosing.discard(identity)

    def _expand(self, value: Any, depth: int) -> Json:
        kind = type(value)
        if kind is str:
            self._charge(value, len(value) // _CHARACTERS_PER_UNIT)
            return clean_text(value)
        if depth > MAX_DEPTH:
            return self._cut("[nested too deeply]")
        if kind in _STORED_MAPPINGS:
            return self._object(value, value, depth)
        if getattr(kind, "__iter__", None) in _STORED_SEQUENCES:
            self._charge(value, len(value) and _CONTAINER_COST + len(value))
            items = [self.convert(item, depth + 1) for item in value]
            return sorted(items, key=repr) if isinstance(value, set | frozenset) else items
        if isinstance(value, Mapping):
            pairs = self._read_lazily(value.items(), lambda pair: self._pair(pair, depth))
            return dict((_TOO_LARGE, None) if pair is _TOO_LARGE else pair for pair in pairs)
        if isinstance(value, list | tuple | set | frozenset | UserList | ValuesView):
            return self._read_lazily(value, lambda item: self.convert(item, depth + 1))
        if isinstance(value, Enum):
            return self.convert(value.value, depth)
        if isinstance(value, BaseModel):
            return self._model(value, depth)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self._object(value, fields, depth)
        if isinstance(value, SimpleNamespace):
            return self._object(value, vars(value), depth)
        plain = _scalar(value)
        if (size := len(plain) if isinstance(plain, str) else sys.getsizeof(plain)) >= _LONG_TEXT:
            self._charge(value, size // _CHARACTERS_PER_UNIT)
        return clean_text(plain) if isinstance(plain, str) else plain

    def _object(self, owner: object, fields: Mapping[Any, Any], depth: int) -> dict[str, Json]:
        self._charge(owner, len(fields) and _CONTAINER_COST + len(fields))
        return {
            self._key(key, depth): self.convert(item, depth + 1) for key, item in fields.items()
        }

    def _pair(self, pair: tuple[object, object], depth: int) -> tuple[str, Json]:
        key, item = pair
        return self._key(key, depth), self.convert(item, depth + 1)

    def _key(self, key: object, depth: int) -> str:
        plain = self.convert(key, depth + 1)
        return plain if isinstance(plain, str) else json.dumps(plain)

    def _read_lazily(self, items: Iterable[Any], convert: Callable[[Any], Any]) -> list[Any]:
        """The items of a container that runs code of its own to give them, and so may not end."""
        was_lazy, self._is_lazy = self._is_lazy, True
        converted = []
        try:
            for item in items:
                self._charge(item, _LAZY_ITEM_COST)
                converted.append(convert(item))
        except _OverBudget:
            converted.append(self._cut(_TOO_LARGE))
        finally:
            self._is_lazy = was_lazy
        return converted

    def _model(self, model: BaseModel, depth: int) -> Json:
        """Pydantic refuses a cycle and bounds no work, so the fields are walked before it dumps."""
        declared = type(model).model_fields
        fields = {name: item for name, item in model if not _is_excluded(declared.get(name))}
        if self._is_probing:
            return self._object(model, fields, depth)
        self._charge(model, _CONTAINER_COST + len(fields))
        tangled = [name for name, item in fields.items() if self._needs_a_cut(item, depth + 1)]
        if not tangled:
            return self._dumped(model, depth)
        if self._budget > 0:
            # The model's own serializers may leave the trouble out, say by writing a parent's id.
            with suppress(ValueError):
                return self._dumped(model, depth)
        if isinstance(model, RootModel):
            return self.convert(model.root, depth + 1)
        plain = self._dumped(model, depth, exclude=set(tangled))
        for name in tangled:
            alias = declared[name].serialization_alias if name in declared else None
            plain[alias or name] = self.convert(fields[name], depth + 1)
        return plain

    def _needs_a_cut(self, value: object, depth: int) -> bool:
        cuts, self._is_probing = self._cuts, True
        self.convert(value, depth)
        self._is_probing = False
        return self._cuts > cuts

    def _dumped(self, model: BaseModel, depth: int, exclude: set[str] | None = None) -> Json:
        dumped = model.model_dump(by_alias=True, exclude=exclude)
        # The dump shares its long texts with the fields, which have been walked already.
        seen, self._seen = self._seen, {}
        plain = self.convert(dumped, depth)
        self._seen = seen
        return plain

    def _charge(self, value: object, cost: int) -> None:
        if not self._is_lazy and id(value) not in self._seen:
            self._seen[id(value)] = value
        elif cost:
            self._budget -= cost
            if self._budget < 0:
                raise _OverBudget

    def _cut(self, note: str) -> str:
        self._cuts += 1
        return note


def _is_excluded(field: FieldInfo | None) -> bool:
    return field is not None and bool(field.exclude)


def _scalar(value: object) -> str | float | None:
    if isinstance(value, int):
        number = int(value)
        return number if number.bit_length() <= _MAX_INTEGER_BITS else hex(number)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    # An object's text may be of a subclass of str, which this turns into a plain one.
    return str.__str__(str(value))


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


def at_pointer(value: Json, pointer: str) -> Json:
    """The part that a JSON Pointer names, as a `$ref` spells it after `#`. Raises LookupError."""
    start, *parts = unquote(pointer).split("/")
    if start:
        raise LookupError(pointer)
    for part in parts:
        key = part.replace("~1", "/").replace("~0", "~")
        try:
            value = value[int(key) if isinstance(value, list) else key]
        except (TypeError, ValueError):
            raise LookupError(pointer) from None
    return value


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


def refuse_constant(name: str) -> None:
    """For `json.loads(parse_constant=...)`, which would otherwise take NaN and Infinity."""
    raise ValueError(f"{name} is not a number in JSON")


def as_text(value: Json) -> str:
    """A value as a model is shown it: a string as it is, anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value)


def canonical_json(value: Json, *, ensure_ascii: bool = False) -> str:
    """The contract's one spelling of a value: sorted keys, no spaces, whole floats as integers."""
    plain = _whole_floats_as_integers(value)
    return json.dumps(plain, sort_keys=True, separators=(",", ":"), ensure_ascii=ensure_ascii)


def _whole_floats_as_integers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _whole_floats_as_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_floats_as_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest_of(value: Json) -> str:
    """A short fingerprint that ignores the order of keys."""
    return hashlib.blake2b(_canonical(value).encode(), digest_size=12).hexdigest()


def changed_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> tuple[str, ...]:
    """The keys that only one of two objects has, or whose values differ."""
    return tuple(
        key
        for key in {**before, **after}
        if key not in before or key not in after or not _same(before[key], after[key])
    )


def _same(one: Any, other: Any) -> bool:
    """Equality as in JSON, where true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
