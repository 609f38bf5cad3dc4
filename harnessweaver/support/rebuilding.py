"""An instance from the JSON that it was dumped to, without converting its values a second time.

Validating the dump gives the instance back for most types. It doesn't where a validator converts
(dollars to cents) or a field is written under another key, and those parts are set directly.
"""

import copy
import json
from collections import abc
from contextlib import suppress
from functools import lru_cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, RootModel, TypeAdapter
from typing_extensions import is_typeddict

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.typefields import TypeField, fields_of
from harnessweaver.support.withheld import completed, withhold

_FAILED: Any = object()
_COLLECTIONS = {list: list, set: set, frozenset: frozenset, abc.Sequence: list, abc.Set: frozenset}


def dump(adapter: TypeAdapter[Any], instance: Any) -> Json:
    options: dict[str, Any] = {"by_alias": True, "round_trip": True, "warnings": False}
    return to_json(adapter.dump_python(instance, mode="json", **options))


def rebuild(annotation: Any, value: Json) -> Any:
    """`value` includes what was withheld. Raises ValueError if it isn't of this type's shape."""
    validated, written = _validated(annotation, value)
    if written == value:
        return validated
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return rebuild(arguments[0], value)
    if origin in (Union, UnionType):
        return _one_of(arguments, value)
    if origin in _COLLECTIONS and arguments and isinstance(value, list):
        return _COLLECTIONS[origin](rebuild(arguments[0], item) for item in value)
    if origin is tuple and arguments and isinstance(value, list):
        kinds = [arguments[0]] * len(value) if arguments[-1] is ... else arguments
        return tuple(rebuild(kind, item) for kind, item in zip(kinds, value, strict=True))
    if origin in (dict, abc.Mapping) and arguments and isinstance(value, dict):
        return {rebuild(arguments[0], k): rebuild(arguments[1], v) for k, v in value.items()}
    if origin is None and isinstance(annotation, type) and (fields := fields_of(annotation)):
        if issubclass(annotation, RootModel):
            return annotation.model_construct(rebuild(fields[0].annotation, value))
        if isinstance(value, dict):
            return _record(annotation, fields, value, validated, written)
    if validated is _FAILED:
        raise ValueError("the value is not of this type")
    return validated


def _validated(annotation: Any, value: Json) -> tuple[Any, Json]:
    """What validating gives, and that as JSON."""
    try:
        instance = _adapter(annotation).validate_json(json.dumps(value), by_name=True)
        return instance, _written(annotation, instance)
    # A validator that is given its own result may raise anything.
    except Exception:
        return _FAILED, _FAILED


def _written(annotation: Any, instance: Any) -> Json:
    return completed(*withhold(instance, dump(_adapter(annotation), instance)))


def _adapter(annotation: Any) -> TypeAdapter[Any]:
    try:
        return _remembered_adapter(annotation)
    except TypeError:
        # Some of what Annotated may hold can't be hashed.
        return TypeAdapter(annotation)


_remembered_adapter = lru_cache(maxsize=1024)(TypeAdapter)


def _one_of(kinds: tuple[Any, ...], value: Json) -> Any:
    fitting = []
    for kind in kinds:
        with suppress(ValueError):
            fitting.append(rebuild(kind, value))
            if _written(kind, fitting[-1]) == value:
                return fitting[-1]
    if not fitting:
        raise ValueError("the value is of none of these types")
    return fitting[0]


def _record(
    kind: Any, fields: list[TypeField], value: JsonObject, validated: Any, written: Json
) -> Any:
    """Starts from the validated instance if there is one, for what its validators also set."""
    right = written if isinstance(written, dict) else {}
    values = {
        field.name: rebuild(field.annotation, value[field.key])
        for field in fields
        if field.key in value and right.get(field.key, _FAILED) != value[field.key]
    }
    if is_typeddict(kind):
        return values if validated is _FAILED else validated | values
    if issubclass(kind, BaseModel):
        if validated is not _FAILED:
            return validated.model_copy(update=values)
        keys = {field.key for field in fields}
        extras = {key: item for key, item in value.items() if key not in keys}
        instance = kind.model_construct(**extras | values)
    else:
        instance = object.__new__(kind) if validated is _FAILED else copy.copy(validated)
        for name, item in values.items():
            object.__setattr__(instance, name, item)
    if not all(hasattr(instance, field.name) or field.is_excluded for field in fields):
        raise ValueError("a field is missing")
    return instance
