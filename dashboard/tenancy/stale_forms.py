"""Keeps an admin form from overwriting a change that was made while its page was open.

The page carries a digest of each value that it showed. If a stored value differs from that when
the form is sent, nothing is saved, and the form comes back with both people's changes in it.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from django import forms
from django.http import QueryDict
from django.utils.text import Truncator, get_text_list

from harnessweaver.support.jsonsafe import digest_of

if TYPE_CHECKING:
    ModelForm = forms.ModelForm[Any]
else:
    ModelForm = forms.ModelForm

_LONGEST_QUOTE = 300
_SEEN = "-seen"


class StaleAwareForm(ModelForm):
    """For a row's form and for its inlines. The page must render `seen_inputs`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.data = self.data.copy()  # type: ignore[attr-defined]

    def seen_inputs(self) -> dict[str, str]:
        """The names and values of the hidden inputs that say what this page shows."""
        fields = [] if self.instance._state.adding else self._stored_fields()
        return {field.html_name + _SEEN: _digest(_stored(field)) for field in fields}

    def show(self, name: str, value: Any) -> None:
        """Put a value in a field, for when the form is shown again."""
        assert isinstance(self.data, QueryDict)
        self.data.setlist(self.add_prefix(name), _as_list(value))

    def clean(self) -> dict[str, Any] | None:
        cleaned = super().clean()
        if self.instance._state.adding and any(map(self._seen, self)):
            name = self.instance._meta.verbose_name
            raise forms.ValidationError(f"Someone has deleted this {name}. Saving adds it again.")
        changed = [field for field in self._stored_fields() if self._changed_meanwhile(field)]
        for field in changed:
            if self._was_edited(field):
                now = Truncator(_in_words(field)).chars(_LONGEST_QUOTE)
                self.add_error(field.name, f"They set this to “{now}”. Saving again replaces that.")
            else:
                self.show(field.name, _stored(field))
        if changed:
            labels = get_text_list([f"“{field.label}”" for field in changed], "and")
            raise forms.ValidationError(
                f"Nothing was saved, because someone changed {labels} while this page was open. "
                "The form now has their changes and yours. Check it, and save again."
            )
        return cleaned

    def _stored_fields(self) -> list[forms.BoundField]:
        return [
            field
            for field in self.visible_fields()
            if field.name in self.initial and not field.field.disabled
        ]

    def _seen(self, field: forms.BoundField) -> str | None:
        return self.data.get(field.html_name + _SEEN)

    def _changed_meanwhile(self, field: forms.BoundField) -> bool:
        stored = _digest(_stored(field))
        return self._seen(field) not in (None, stored) and _digest(field.data) != stored

    def _was_edited(self, field: forms.BoundField) -> bool:
        return _digest(field.data) != self._seen(field)


def without_deleted_rows(data: QueryDict, prefix: str, stored_ids: Collection[str]) -> QueryDict:
    """An inline's data, less the rows that no longer exist, which Django's admin can't show again.

    One that was edited becomes a new row instead, so that the edit isn't lost.
    """
    rows: defaultdict[int, dict[str, list[str]]] = defaultdict(dict)
    result = data.copy()
    for key in data:
        if found := re.fullmatch(rf"{re.escape(prefix)}-([0-9]{{1,4}})-(.+)", key):
            rows[int(found[1])][found[2]] = result.pop(key)
    kept: list[dict[str, list[str]]] = []
    new: list[dict[str, list[str]]] = []
    for _, row in sorted(rows.items()):
        row_id = "".join(row.get("id", ()))
        if row_id in stored_ids:
            kept.append(row)
        elif not row_id or _has_edits(row):
            new.append(row | {"id": []})
    for number, row in enumerate(kept + new):
        for name, values in row.items():
            result.setlist(f"{prefix}-{number}-{name}", values)
    result[f"{prefix}-INITIAL_FORMS"] = str(len(kept))
    result[f"{prefix}-TOTAL_FORMS"] = str(len(kept + new))
    return result


def _has_edits(row: dict[str, list[str]]) -> bool:
    seen = {name.removesuffix(_SEEN): row[name] for name in row if name.endswith(_SEEN)}
    return any([_digest(row.get(name))] != digest for name, digest in seen.items())


def _stored(field: forms.BoundField) -> Any:
    return field.field.prepare_value(field.initial)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _digest(value: Any) -> str:
    """Equal for a stored value and for what a browser sends back of it."""
    texts = (str(each).replace("\r\n", "\n").strip() for each in _as_list(value))
    return digest_of(sorted(filter(None, texts)))


def _in_words(field: forms.BoundField) -> str:
    labels = {str(value): str(label) for value, label in getattr(field.field, "choices", ())}
    values = [labels.get(str(each), str(each)) for each in _as_list(_stored(field))]
    return ", ".join(values) or "nothing"
