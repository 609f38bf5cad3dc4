"""A short preview of a run's input, for lists."""

from collections.abc import Iterator

from django.db.models.functions import Left
from pydantic_core import from_json

from harnessweaver.contract.base import Json

# What a list reads of an input, which may be a megabyte long.
INPUT_START = Left("input", 600)
_LENGTH = 120


def preview_of(input_start: str) -> str:
    """From the input's JSON, which may break off anywhere."""
    try:
        value = from_json(input_start, allow_partial="trailing-strings")
    except ValueError:
        return ""
    preview = " · ".join(_plain_values(value))
    return preview if len(preview) <= _LENGTH else f"{preview[: _LENGTH - 1]}…"


def _plain_values(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _plain_values(part)
    # Booleans are left out, because "True" means nothing without its field's name.
    elif value not in (None, "") and not isinstance(value, bool):
        yield str(value)
