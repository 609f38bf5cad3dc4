"""What an edit changes, field by field."""

from dataclasses import dataclass

from dashboard.core.pages.values import field_labels, part_of
from harnessweaver.contract.base import Json, JsonObject


@dataclass(frozen=True, slots=True)
class EditedField:
    label: str
    before: Json
    after: Json
    schema: JsonObject
    differs: bool
    # Whether each side has the field at all, since null is a value.
    in_before: bool
    in_after: bool


def compare(before: JsonObject, after: JsonObject, schema: Json) -> list[EditedField]:
    """A row for every field on either side, changed or not."""
    return [
        EditedField(
            label,
            before.get(key),
            after.get(key),
            part_of(schema, "properties", key),
            differs=key not in before or key not in after or not _same(before[key], after[key]),
            in_before=key in before,
            in_after=key in after,
        )
        for key, label in field_labels(before | after, schema).items()
    ]


def _same(one: Json, other: Json) -> bool:
    """Equality as in JSON, where true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
