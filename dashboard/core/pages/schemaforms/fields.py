"""A form's fields as they are shown, made from a value.

A control is named by its path. Hidden companions keep what the text alone would lose: `~as` is
the field's kind, `~blank` what an empty field stands for, and `~item` lists a list's rows.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Final, NamedTuple
from urllib.parse import quote

from dashboard.core.pages.schemaforms.shapes import Kind, Shape
from dashboard.core.pages.values import field_labels
from harnessweaver.contract.base import Json
from harnessweaver.support.jsonsafe import as_text

MISSING: Final = object()
MAX_ROWS = 100

_PROSE_NAMES = re.compile(r"message|text|body|content|prompt|question|description|notes?|request")
_LONG_TEXT = 100


class Option(NamedTuple):
    value: str
    label: str
    json: str


@dataclass(slots=True)
class Field:
    shape: Shape
    kind: Kind
    name: str
    label: str
    required: bool
    key: str | int | None = None
    text: str = ""
    blank: str = ""
    children: list["Field"] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def row(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def help(self) -> str:
        return str(self.shape.schema.get("description", ""))

    @property
    def placeholder(self) -> str:
        schema = self.shape.schema
        if schema.get("default") not in (None, "", [], {}):
            return f"Default: {as_text(schema['default'])}"
        examples = schema.get("examples")
        return as_text(examples[0]) if isinstance(examples, list) and examples else ""

    @property
    def options(self) -> list[Option]:
        if self.kind == "boolean":
            return [Option("true", "Yes", "true"), Option("false", "No", "false")]
        return [Option(as_text(c), as_text(c), json.dumps(c)) for c in self.shape.choices]

    @property
    def widget(self) -> str:
        """An input's type, or `select` or `textarea`."""
        if self.kind == "boolean":
            return "checkbox" if self.text else "select"
        if self.kind == "text":
            return self._text_widget()
        # A browser would show these two empty if it couldn't read their text.
        if self.kind == "date" and (not self.text or is_date(self.text)):
            return "date"
        if self.kind == "moment" and not (self.text and self.errors):
            return "datetime-local"
        return {"choice": "select", "json": "textarea"}.get(self.kind, "text")

    def _text_widget(self) -> str:
        schema = self.shape.schema
        if schema.get("format") == "password":
            return "password"
        is_prose = self.key is None or _PROSE_NAMES.fullmatch(str(self.key).rpartition("_")[2])
        longest = max(len(self.text), schema.get("maxLength", 0) // 2)
        return "textarea" if is_prose or "\n" in self.text or longest > _LONG_TEXT else "text"

    @property
    def new_row(self) -> "Field":
        """A list's empty row, which the page's script copies to add one.

        The placeholder in its name holds the depth, so that nested lists don't share it.
        """
        row = self.row_field(f"__row{self.name.count('.')}__", 0)
        return filled(row, MISSING, defaults=True)

    def property_fields(self) -> list["Field"]:
        shapes = self.shape.properties
        flattened = {"properties": {key: shape.schema for key, shape in shapes.items()}}
        fields = []
        for key, label in field_labels(shapes, flattened).items():
            step = quote(key, safe="").replace(".", "%2E").replace("~", "%7E")
            shape, name = shapes[key], f"{self.name}.{step}"
            fields.append(Field(shape, shape.kind, name, label, self.shape.requires(key), key))
        return fields

    def row_field(self, token: str, index: int) -> "Field":
        assert self.shape.item is not None
        shape = self.shape.item
        return Field(shape, shape.kind, f"{self.name}.{token}", f"{self.label} item", False, index)

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()


def filled(node: Field, value: Json, *, defaults: bool) -> Field:
    """Show `value` in the field. With `defaults`, missing values take the schema's defaults."""
    if value is MISSING and defaults:
        value = _starting_value(node)
    if value is None or (isinstance(value, str | list | dict) and not value):
        node.blank, value = json.dumps(value), MISSING
    elif value is not MISSING:
        node.kind = _kind_for(node.shape, value)
    if node.kind == "object":
        given = {} if value is MISSING else value
        # Defaults would make an optional group count as filled in.
        defaults = defaults and (node.required or isinstance(node.key, int))
        node.children = [
            filled(child, given.get(child.key, MISSING), defaults=defaults)
            for child in node.property_fields()
        ]
    elif node.kind == "list":
        rows = value if value is not MISSING else [MISSING] * (defaults and node.required)
        schema = node.shape.schema
        if value is not MISSING and (schema.get("default") or not schema.get("minItems")):
            # Removing every row must give an empty list. A missing one would get its default.
            node.blank = "[]"
        node.children = [
            filled(node.row_field(str(index), index), row, defaults=defaults and row is MISSING)
            for index, row in enumerate(rows)
        ]
    elif value is not MISSING:
        node.text = pretty_json(value) if node.kind == "json" else as_text(value)
    return node


def pretty_json(value: Json) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _starting_value(node: Field) -> Json:
    if node.shape.schema.get("default") is not None:
        return node.shape.schema["default"]
    if node.required and node.kind == "boolean":
        return False
    return node.shape.choices[0] if node.required and len(node.shape.choices) == 1 else MISSING


def _kind_for(shape: Shape, value: Json) -> Kind:
    """The kind of field that gives `value` back unchanged, by preference the shape's own."""
    if isinstance(value, str) and shape.kind in ("text", "date", "moment", "number"):
        if shape.kind == "date" and is_date(value):
            return "date"
        # Browsers rewrite line endings in text fields, so only JSON keeps a carriage return.
        # Text that is only spaces would be read back as an empty field.
        return "json" if "\r" in value or is_blank(value) else "text"
    fits = {
        "object": isinstance(value, dict) and value.keys() <= shape.properties.keys(),
        "list": isinstance(value, list) and len(value) <= MAX_ROWS,
        "choice": any(type(value) is type(each) and value == each for each in shape.choices),
        "boolean": isinstance(value, bool),
        "number": type(value) in (int, float),
    }
    return shape.kind if fits.get(shape.kind) else "json"


def is_blank(text: str) -> bool:
    return not "".join(each for each in text if each.isprintable()).strip()


def is_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
