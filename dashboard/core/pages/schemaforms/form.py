"""The form itself: its fields, or the same value as raw JSON."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from django.http import QueryDict
from django.template.loader import render_to_string

from dashboard.core.pages.schemaforms.fields import MISSING, Field, filled, pretty_json
from dashboard.core.pages.schemaforms.reading import Reader, value_when_empty
from dashboard.core.pages.schemaforms.shapes import Shape, shape_of
from dashboard.core.pages.schemaforms.wording import mistake_in
from harnessweaver.contract.base import Json, JsonObject

_ANY_TEXT: JsonObject = {"type": ["string", "null"]}


class SchemaForm:
    """Shows `initial`, or reads `data`. Untouched fields give their values back unchanged.

    It checks only that each field can be read. Pass what the schema's owner then finds wrong to
    `add_errors`, also if the form has errors already, so that every mistake shows at once.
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
        """Put each `{"path", "message"}` at the deepest field on its path.

        A field that couldn't be read has its error already, and gets no other about its stand-in.
        """
        top = self.raw if self.is_raw else self.root
        unread = {field.name for field in top.walk() if field.errors}
        for error in errors:
            field, path = top, list(error["path"])
            while path and (child := next((c for c in field.children if c.key == path[0]), None)):
                field, path = child, path[1:]
            message = self._mistake_at(error["path"]) or str(error["message"])
            where = ".".join(map(str, path))
            said = f"{where}: {message}" if where else message[:1].upper() + message[1:]
            if field.name not in unread and said not in field.errors:
                field.errors.append(said)

    def forget_secrets(self) -> None:
        """Keep what was typed into a password field out of the page that shows the errors."""
        for field in self.root.walk():
            if field.widget == "password":
                field.text = ""

    def _mistake_at(self, path: Iterable[str | int]) -> str | None:
        shape, value = self.root.shape, self.value
        for key in path:
            inner = shape.item if isinstance(key, int) else shape.properties.get(key)
            try:
                value = value[key]
            except (LookupError, TypeError):
                return None
            if inner is None:
                return None
            shape = inner
        return mistake_in(value, shape)

    def __str__(self) -> str:
        return render_to_string("forms/form.html", {"form": self})
