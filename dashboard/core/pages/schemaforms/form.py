"""The form itself: its fields, or the same value as raw JSON."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from django.http import QueryDict
from django.template.loader import render_to_string

from dashboard.core.pages.schemaforms.fields import MISSING, Field, filled, pretty_json
from dashboard.core.pages.schemaforms.reading import Reader, value_when_empty
from dashboard.core.pages.schemaforms.shapes import Shape, shape_of
from harnessweaver.contract.base import Json, JsonObject

_ANY_TEXT: JsonObject = {"type": ["string", "null"]}


class SchemaForm:
    """Shows `initial`, or reads `data`. Untouched fields give their values back unchanged.

    It checks only that each field can be read. Pass what the schema's owner then finds wrong to
    `add_errors`.
    """

    def __init__(
        self,
        schema: JsonObject | None,
        *,
        initial: Json = MISSING,
        data: QueryDict | None = None,
        prefix: str = "input",
        label: str = "Input",
    ) -> None:
        shape = shape_of(_ANY_TEXT if schema is None else schema)
        self.prefix = prefix
        self.root = Field(shape, shape.kind, prefix, label, required=True)
        self.raw = Field(Shape("json", {}), "json", f"{prefix}~raw", f"{label} as JSON", True)
        self.is_bound = data is not None
        self.is_raw = data is not None and data.get(f"{prefix}~mode") == "json"
        self.value: Json = None
        if data is None:
            filled(self.root, initial, defaults=initial is MISSING)
            self.raw.text = "" if initial is MISSING else pretty_json(initial)
        else:
            self._read(Reader(data, str(data.get(f"{prefix}~zone", ""))))

    def _read(self, reader: Reader) -> None:
        source = self.raw if self.is_raw else self.root
        value = reader.read(source)
        value = value_when_empty(source) if value is MISSING else value
        self.value = None if value is MISSING else value
        if self.is_raw:
            self.root = filled(replace(self.root), MISSING, defaults=False)

    @property
    def has_errors(self) -> bool:
        return any(field.errors for field in (self.raw, *self.root.walk()))

    def is_valid(self) -> bool:
        return self.is_bound and not self.has_errors

    def add_errors(self, errors: Iterable[Mapping[str, Json]]) -> None:
        """Put each `{"path", "message"}` at the deepest field on its path."""
        for error in errors:
            field, path = self.raw if self.is_raw else self.root, list(error["path"])
            while path and (child := next((c for c in field.children if c.key == path[0]), None)):
                field, path = child, path[1:]
            message = str(error["message"])
            where = ".".join(map(str, path))
            field.errors.append(
                f"{where}: {message}" if where else message[:1].upper() + message[1:]
            )

    def __str__(self) -> str:
        return render_to_string("forms/form.html", {"form": self})
