"""What an edit changes, field by field."""

from collections.abc import Collection
from dataclasses import dataclass

from dashboard.core.pages.values import field_labels, part_of
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.support.jsonsafe import changed_keys, strings_in
from harnessweaver.support.money import shown_amounts
from harnessweaver.support.placeholders import BUILT_IN_MARK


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
    # Both sides are redacted and read alike, and nothing says whether their values are the same.
    is_in_doubt: bool


def compare(
    before: JsonObject, after: JsonObject, schema: Json, changed: Collection[str] | None = ()
) -> list[EditedField]:
    """A row for every field on either side. Those in `changed` differ even if they read alike.

    It is None for an edit of which that wasn't recorded.
    """
    differing = {*(changed or ()), *changed_keys(before, after)}
    before, after = (side | shown_amounts(side, schema) for side in (before, after))
    return [
        EditedField(
            label,
            before.get(key),
            after.get(key),
            part_of(schema, "properties", key),
            differs=key in differing,
            in_before=key in before,
            in_after=key in after,
            is_in_doubt=changed is None
            and any(map(BUILT_IN_MARK.search, strings_in(before.get(key)))),
        )
        for key, label in field_labels(before | after, schema).items()
    ]
