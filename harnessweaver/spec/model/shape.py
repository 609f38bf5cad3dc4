"""Paths into a spec, and what the model says belongs at each.

A path is a tuple of keys. In a list that merges by id, the key is the item's id.
"""

import functools
import inspect
import re
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from harnessweaver.spec.model.sections import Models, Sections, Selection
from harnessweaver.support.problems import KeyPath, keys_of, nearest, suggest

ANY_KEY = "*"

_PART = re.compile(r"\.?([^.\[\]]+)|\[([^\[\]]+)\]")
_remembered = functools.lru_cache(maxsize=8192)


def parse_path(text: str) -> KeyPath:
    """Read `guardrails.input[pii].action`. Brackets also hold keys that contain dots."""
    parts = list(_PART.finditer(text))
    if not parts or "".join(part[0] for part in parts) != text:
        raise ValueError(f"{text!r} is not a path. Write it as guardrails.input[pii].action")
    return tuple((part[1] or part[2]).strip().strip("'\"") for part in parts)


def show_path(path: KeyPath) -> str:
    parts = (
        f"[{key}]" if isinstance(key, int) or "." in key or is_item_list(path[:at]) else f".{key}"
        for at, key in enumerate(path)
    )
    return "".join(parts).removeprefix(".")


def parse_pattern(text: str) -> KeyPath:
    """A path with `*` for any key. A misspelt key is refused, since it would protect nothing."""
    pattern = parse_path(text)
    for at, key in enumerate(pattern):
        model = model_at(pattern[:at])
        if model is None or key == ANY_KEY or key in model.model_fields:
            continue
        takes_others = model.model_config.get("extra") == "allow"
        if not takes_others or nearest(str(key), keys_of(model), cutoff=0.85):
            raise ValueError(
                f"{text!r} has the unknown key {key!r}.{suggest(str(key), keys_of(model))}"
            )
    return pattern


def overlaps(pattern: KeyPath, path: KeyPath) -> bool:
    """Whether one of the two lies inside the other."""
    return all(part in (ANY_KEY, key) for part, key in zip(pattern, path, strict=False))


def covers(pattern: KeyPath, path: KeyPath) -> bool:
    return len(pattern) <= len(path) and overlaps(pattern, path)


@_remembered
def type_at(path: KeyPath) -> Any:
    """The type of the value at `path`, less None; None inside a provider's settings."""
    if not path:
        return Sections
    if field := field_at(path):
        return _without_none(field.annotation)
    parent = type_at(path[:-1])
    if get_origin(parent) is dict:
        return get_args(parent)[1]
    return get_args(parent)[0] if is_item_list(path[:-1]) else None


def model_at(path: KeyPath) -> type[BaseModel] | None:
    return _as_model(type_at(path))


def field_at(path: KeyPath) -> FieldInfo | None:
    model = model_at(path[:-1]) if path else None
    return model.model_fields.get(str(path[-1])) if model else None


@_remembered
def is_item_list(path: KeyPath) -> bool:
    kind = type_at(path)
    item = _as_model(get_args(kind)[0]) if get_origin(kind) is tuple else None
    return item is not None and "id" in item.model_fields


def is_section(path: KeyPath) -> bool:
    """Whether only a mapping belongs at `path`."""
    return model_at(path) is not None or get_origin(type_at(path)) is dict


def is_atomic(path: KeyPath) -> bool:
    """Whether a later layer replaces the value whole.

    A task's types are never merged, since parts of two JSON Schemas make no sense together.
    """
    return len(path) == 3 and path[2] in ("input", "output") and path[0] == "tasks"


def selector_at(path: KeyPath) -> str | None:
    """The key that names the provider, in a section that picks one."""
    model = model_at(path)
    if model is Models:
        return "provider"
    return "use" if model and issubclass(model, Selection) else None


def accepts_none(field: FieldInfo) -> bool:
    return field.annotation is Any or NoneType in get_args(field.annotation)


def read_as_field(path: KeyPath, value: Any) -> Any:
    """A value as the model would hold it at `path`. Raises ValidationError."""
    field = field_at(path)
    return value if field is None else _adapter(field).validate_python(value)


@functools.cache
def _adapter(field: FieldInfo) -> TypeAdapter[Any]:
    kind: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    return TypeAdapter(kind)


def _as_model(kind: Any) -> type[BaseModel] | None:
    is_class = inspect.isclass(kind) and get_origin(kind) is None
    return kind if is_class and issubclass(kind, BaseModel) else None


def _without_none(kind: Any) -> Any:
    if get_origin(kind) not in (Union, UnionType):
        return kind
    others = [argument for argument in get_args(kind) if argument is not NoneType]
    return others[0] if len(others) == 1 else kind
