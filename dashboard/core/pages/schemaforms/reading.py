"""Read a posted form back into a value, keeping what was typed so that it can be shown again."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, cast

from django.http import QueryDict

from dashboard.core.jsontext import UNSTORABLE_TEXT, is_storable, parse_json
from dashboard.core.pages.schemaforms.fields import MISSING, Field, is_blank, is_date
from dashboard.core.pages.schemaforms.wording import expected
from dashboard.core.pages.zones import zone_named
from harnessweaver.contract.base import Json
from harnessweaver.errors import ValidationFailed
from harnessweaver.support.jsonsafe import as_text, clean_text

_INTEGER = re.compile(r"[+-]?\d{1,300}", flags=re.ASCII)
_DECIMAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", flags=re.ASCII)
_BLANKS = ("null", '""', "[]", "{}")
UNREADABLE = "~unreadable"


class Reader:
    def __init__(self, data: QueryDict, zone: str) -> None:
        self.data = data
        self.zone = zone_named(zone) or UTC

    def read(self, node: Field) -> Json:
        """The field's value, or MISSING. Mistakes are left in the fields' `errors`."""
        if (kind := self.data.get(f"{node.name}~as")) in ("text", "json"):
            node.kind = cast(Literal["text", "json"], kind)
        if (blank := self.data.get(f"{node.name}~blank")) in _BLANKS:
            node.blank = str(blank)
        if node.kind == "object":
            value = self._object(node)
        elif node.kind == "list":
            value = self._list(node)
        else:
            value = self._leaf(node)
        return parse_json(node.blank) if value is MISSING and node.blank else value

    def _object(self, node: Field) -> Json:
        node.children = node.property_fields()
        values = [(child, self.read(child)) for child in node.children]
        if all(value is MISSING for _, value in values):
            return MISSING
        return {
            child.key: final
            for child, value in values
            if (final := value_when_empty(child) if value is MISSING else value) is not MISSING
        }

    def _list(self, node: Field) -> Json:
        tokens = dict.fromkeys(self.data.getlist(f"{node.name}~item"))
        values: list[Json] = []
        for token in filter(_INTEGER.fullmatch, tokens):
            row = node.row_field(token, len(values))
            # An empty row is dropped, so that the rows' numbers are those of the value.
            if (value := self.read(row)) is not MISSING:
                node.children.append(row)
                values.append(value)
        return values or MISSING

    def _leaf(self, node: Field) -> Json:
        text = str(self.data.get(node.name, "")).replace("\r\n", "\n")
        node.text = clean_text(text)
        # A browser sends a date that it can't read as empty, so the page's script marks it.
        if node.name in self.data.getlist(UNREADABLE):
            node.errors.append(expected(node.shape))
            return None
        if is_blank(text) and is_storable(text):
            if text and node.required:
                node.errors.append("This holds only spaces.")
            return MISSING
        try:
            return self._converted(node, text)
        except ValidationFailed as error:
            node.errors.append(error.message)
            return None

    def _converted(self, node: Field, text: str) -> Json:
        if not is_storable(text):
            raise ValidationFailed(UNSTORABLE_TEXT)
        if node.kind == "text":
            return text
        if node.kind == "json":
            return parse_json(text)
        if node.kind == "number":
            return _number(text.strip())
        if node.kind == "moment":
            return self._moment(node, text.strip())
        if node.kind == "date":
            if not is_date(text.strip()):
                raise ValidationFailed(expected(node.shape))
            return text.strip()
        for choice in (True, False) if node.kind == "boolean" else node.shape.choices:
            if as_text(choice) == text:
                return choice
        raise ValidationFailed("Choose one of the options.")

    def _moment(self, node: Field, text: str) -> str:
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            # Python would take a date alone for its midnight.
            if ":" in text:
                return moment.replace(tzinfo=moment.tzinfo or self.zone).isoformat()
        raise ValidationFailed(expected(node.shape))


def value_when_empty(node: Field) -> Json:
    """What a field that was left empty gives, noting an error if it had to be filled in."""
    if node.errors or not node.required:
        return MISSING
    if node.shape.nullable:
        return None
    if node.kind == "list":
        return []
    if node.kind == "object":
        values = {child.key: value_when_empty(child) for child in node.children}
        return {key: value for key, value in values.items() if value is not MISSING}
    node.errors.append("This field is required.")
    return MISSING


def _number(text: str) -> int | float:
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    raise ValidationFailed("Enter a number, such as 12 or 12.50.")
