"""The fields of a Pydantic model, a dataclass or a TypedDict, and their keys in its JSON."""

import dataclasses
from functools import lru_cache
from typing import (
    Annotated,
    Any,
    NamedTuple,
    NotRequired,
    Required,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typing_extensions import is_typeddict


class TypeField(NamedTuple):
    name: str
    key: str
    annotation: Any
    is_excluded: bool


def fields_of(kind: type) -> list[TypeField] | None:
    """None for a class that is none of the three."""
    return _fields_of(kind)


@lru_cache(maxsize=1024)
def _fields_of(kind: type) -> list[TypeField] | None:
    if issubclass(kind, BaseModel):
        return [
            _field(name, info.rebuild_annotation(), [info])
            for name, info in kind.model_fields.items()
        ]
    if dataclasses.is_dataclass(kind):
        hints, fields = _hints(kind), dataclasses.fields(kind)
        return [_field(each.name, hints.get(each.name, Any), [each.default]) for each in fields]
    if is_typeddict(kind):
        return [_field(name, hint, []) for name, hint in _hints(kind).items()]
    return None


def _field(name: str, annotation: Any, settings: list[Any]) -> TypeField:
    if get_origin(annotation) in (Required, NotRequired):
        [annotation] = get_args(annotation)
    if get_origin(annotation) is Annotated:
        bare, *notes = get_args(annotation)
        settings = [*settings, *notes]
        # Pydantic warns of a Field that is used outside its class.
        notes = [note for note in notes if not isinstance(note, FieldInfo)]
        annotation = Annotated[bare, *notes] if notes else bare
    infos = [each for each in settings if isinstance(each, FieldInfo)]
    key = next((info.serialization_alias for info in infos if info.serialization_alias), name)
    return TypeField(name, key, annotation, any(info.exclude or info.exclude_if for info in infos))


def _hints(kind: type) -> dict[str, Any]:
    """Pydantic can resolve names that are local to a function, and typing can't."""
    try:
        return get_type_hints(kind, include_extras=True)
    except NameError:
        return {}
