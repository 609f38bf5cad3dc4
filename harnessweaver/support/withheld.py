"""What a value's JSON leaves out: its secrets and its excluded fields.

The JSON is what pages, exports and models see. These parts are kept beside it for the handler.
"""

import copy
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from harnessweaver.contract.base import Json
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.typefields import fields_of

SECRET_TYPES = (Secret, SecretBytes, SecretStr)
STARS = "**********"


class Withheld(NamedTuple):
    path: list[str | int]
    value: Json
    is_secret: bool


def withhold(instance: Any, dumped: Json) -> tuple[Json, list[Withheld]]:
    """The instance's JSON with stars for each secret, and the parts that it lacks."""
    parts: list[Withheld] = []
    return _masked(instance, dumped, [], parts), parts


def completed(shown: Json, parts: Iterable[Withheld]) -> Json:
    """A copy with the parts put back, except where a control has since changed their place."""
    root = [copy.deepcopy(shown)]
    for path, value, is_secret in parts:
        *parents, last = [0, *path]
        with suppress(LookupError, TypeError):
            holder: Any = root
            for key in parents:
                holder = holder[key]
            if holder[last] == STARS if is_secret else last not in holder:
                holder[last] = copy.deepcopy(value)
    return root[0]


def _masked(instance: Any, dumped: Json, path: list[str | int], parts: list[Withheld]) -> Json:
    if isinstance(instance, RootModel):
        return _masked(instance.root, dumped, path, parts)
    if isinstance(instance, SECRET_TYPES):
        parts.append(Withheld(path, _plain(instance.get_secret_value()), is_secret=True))
        # The type's own serializer may have written the secret out.
        return STARS
    for key, item in _items(instance, dumped):
        dumped[key] = _masked(item, dumped[key], [*path, key], parts)
    for field in (fields_of(type(instance)) or ()) if isinstance(dumped, dict) else ():
        if field.is_excluded and field.key not in dumped:
            item, inner = getattr(instance, field.name), list[Withheld]()
            value = _masked(item, _plain(item), [*path, field.key], inner)
            parts += [Withheld([*path, field.key], value, is_secret=False), *inner]
    return dumped


def _items(instance: Any, dumped: Json) -> Iterator[tuple[str | int, Any]]:
    """Each key of the JSON that stands for a known part of the instance, with that part."""
    if isinstance(dumped, list) and isinstance(instance, list | tuple | set | frozenset | deque):
        yield from zip(range(len(dumped)), instance, strict=False)
    elif isinstance(dumped, dict) and isinstance(instance, dict):
        # A key such as a date is spelt otherwise in JSON, but keeps its position.
        for key, item in zip(list(dumped), instance.values(), strict=False):
            yield key, instance.get(key, item)
    elif isinstance(dumped, dict):
        for field in fields_of(type(instance)) or ():
            if field.key in dumped:
                yield field.key, getattr(instance, field.name)


def _plain(value: Any) -> Json:
    return to_json(to_jsonable_python(value, serialize_unknown=True))
