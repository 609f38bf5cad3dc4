"""A task's input or output type: a Python type or a JSON Schema, behind one interface."""

import functools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from pydantic.dataclasses import is_pydantic_dataclass
from pydantic_core import ErrorDetails

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError, ValidationFailed
from harnessweaver.support.jsonsafe import MAX_DEPTH, refuse_constant, strings_in, to_json, too_deep
from harnessweaver.support.problems import path_in
from harnessweaver.support.rebuilding import dump, rebuild
from harnessweaver.support.schemas import MAX_ERRORS, Schema, summarize
from harnessweaver.support.withheld import SECRET_TYPES, Withheld, withhold

_FENCE = re.compile(r"```(?:[A-Za-z]+(?=\s))?(.*)```", re.DOTALL)
# Pydantic's other messages are fixed sentences; these may repeat what they were given.
_MAY_QUOTE = ("value_error", "assertion_error", "union_tag_invalid")
_OPEN_KEYWORDS = {"allOf", "anyOf", "oneOf", "$ref", "if", "patternProperties"}


class DataType:
    """Made by `DataType.of`. Failures are ValidationFailed, with `errors` and without values."""

    name: str
    python: Any
    schema: JsonObject

    @staticmethod
    def of(source: Any) -> "DataType":
        if isinstance(source, DataType):
            return source
        return _SchemaType(source) if isinstance(source, dict) else _python_type(source)

    @property
    def is_text(self) -> bool:
        """Whether a model's answer is the value itself, rather than JSON."""
        return self.schema.get("type") == "string"

    @property
    def keys(self) -> list[str] | None:
        """The keys that a value has: none unless it is an object, and None where they vary."""
        kind = self.schema.get("type")
        if isinstance(kind, str) and kind != "object":
            return []
        is_open = self.schema.get("additionalProperties") or self.schema.keys() & _OPEN_KEYWORDS
        if is_open or "properties" not in self.schema:
            return None
        fields = getattr(self.python, "model_fields", ())
        return [*self.schema["properties"], *self.schema.get("required", ()), *fields]

    def check(self, value: Any) -> Json:
        """Validate a JSON value or an instance, and return it as JSON."""
        raise NotImplementedError

    def parse(self, value: Json) -> Any:
        """The Python value for a JSON value."""
        return self.check(value)

    def accept(self, value: Any) -> tuple[Json, list[Withheld]]:
        """Validate a task's input. Returns the JSON that may be shown, and what that leaves out."""
        raise NotImplementedError

    def rebuild(self, value: Json) -> Any:
        """The Python value for JSON that has been validated, with no conversion applied twice."""
        return value

    def from_answer(self, text: str) -> Json:
        """Check a model's text, which holds JSON, perhaps in a code fence or among other words."""
        if self.is_text and "enum" not in self.schema:
            return self.check(text)
        for candidate in _json_candidates(text):
            try:
                value = json.loads(candidate, parse_constant=refuse_constant)
            except (ValueError, RecursionError):
                continue
            return self.check(value if isinstance(value, str) or not self.is_text else candidate)
        if self.is_text:
            return self.check(text.strip())
        raise self._failure([{"path": [], "message": "The answer is not valid JSON"}])

    def _failure(self, errors: list[JsonObject]) -> ValidationFailed:
        return ValidationFailed(
            f"The value doesn't fit {self.name}: {summarize(errors)}", errors=errors
        )

    def _as_json(self, value: Any) -> Json:
        if too_deep(value):
            message = f"This is nested more than {MAX_DEPTH} levels deep"
            raise self._failure([{"path": [], "message": message}])
        return to_json(value)


class _SchemaType(DataType):
    def __init__(self, schema: JsonObject) -> None:
        # An output may hold a guard's placeholder, such as [EMAIL], where a format is declared.
        self._compiled = Schema(schema, check_formats=False)
        self.name = str(schema.get("title") or "the schema")
        self.python = None
        self.schema = schema

    def check(self, value: Any) -> Json:
        return self._checked(self._compiled, value)

    def accept(self, value: Any) -> tuple[Json, list[Withheld]]:
        return self._checked(self._with_formats, value), []

    @functools.cached_property
    def _with_formats(self) -> Schema:
        return Schema(self.schema)

    def _checked(self, schema: Schema, value: Any) -> Json:
        plain = self._as_json(value)
        if errors := schema.errors(plain):
            raise self._failure(errors)
        return plain


class _PythonType(DataType):
    def __init__(self, python: Any) -> None:
        self.name = getattr(python, "__name__", None) or str(python)
        self.python = python
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(python)
            self.schema = self._adapter.json_schema()
        except (PydanticUserError, TypeError, NameError) as error:
            cause = str(error).partition("\n")[0]
            raise SpecError(
                f"{self.name} can't be an input or output type. Use a Pydantic model, a "
                f"dataclass or a JSON Schema. ({cause})"
            ) from None

    def check(self, value: Any) -> Json:
        if self.python is str and isinstance(value, str):
            return to_json(value)
        return dump(self._adapter, self._instance(value))

    def accept(self, value: Any) -> tuple[Json, list[Withheld]]:
        if self.python is str and isinstance(value, str):
            return to_json(value), []
        instance = self._instance(value)
        return withhold(instance, dump(self._adapter, instance))

    def rebuild(self, value: Json) -> Any:
        try:
            return rebuild(self.python, value)
        except ValueError:
            # A control has put in something of another type. Validating says what and where.
            return self.parse(value)

    def _instance(self, value: Any) -> Any:
        """A model that the caller made has been validated, and its JSON would lose its secrets."""
        if not too_deep(value) and _holds_instances(value):
            with suppress(ValidationError):
                return self._adapter.validate_python(value, by_name=True)
        return self.parse(value)

    def parse(self, value: Json) -> Any:
        plain = self._as_json(value)
        try:
            # As JSON, so that a strict model still takes a date or an enum as text.
            return self._adapter.validate_json(json.dumps(plain), by_name=True)
        except ValidationError as error:
            details = error.errors(include_url=False)[:MAX_ERRORS]
            raise self._failure([_entry(detail, plain) for detail in details]) from None


_python_type = functools.lru_cache(maxsize=256)(_PythonType)


def _holds_instances(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_instances, value.values() if isinstance(value, dict) else value))
    return isinstance(value, (BaseModel, *SECRET_TYPES)) or is_pydantic_dataclass(type(value))


def _entry(detail: ErrorDetails, value: Json) -> JsonObject:
    message = detail["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
    if detail["type"] in _MAY_QUOTE:
        given = to_json(detail["input"])
        texts = strings_in(list(given.values()) if isinstance(given, dict) else given)
        for text in sorted((text for text in texts if len(text) > 3), key=len, reverse=True):
            message = message.replace(text, "[value]")
    path = path_in(value, detail["loc"], missing=detail["type"] == "missing")
    return {"path": list(path), "message": message}


def _json_candidates(text: str) -> Iterator[str]:
    yield text
    if fenced := _FENCE.search(text):
        yield fenced[1]
    if 0 <= (start := text.find("{")) < (end := text.rfind("}")):
        yield text[start : end + 1]
