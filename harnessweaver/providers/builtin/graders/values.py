"""Graders that compare the output, or its fields, with expected values."""

import math
import re
from typing import Any, ClassVar

from pydantic import field_validator, model_validator

from harnessweaver import EvalSample, Grade, provider
from harnessweaver.errors import SpecError
from harnessweaver.kit import Frozen, Json, JsonObject, Schema, summarize
from harnessweaver.providers.builtin.graders.base import (
    MISSING,
    OutputGrader,
    Texts,
    comparable,
    expected_at,
    named,
    nothing_expected,
    parsed,
    share_of,
    shown,
    value_at,
)

_VALUE = ("value", "expected", "expect", "equals")
# Digits inside a word, as in A1042, are no number.
_NUMBER = re.compile(r"(?<![\w.,])-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?(?!,?\d)")


def _same(left: Json, right: Json, *, ignore_case: bool) -> bool:
    """Whether two values are equal as JSON: 1 equals 1.0, but it doesn't equal true."""
    if isinstance(left, dict) and isinstance(right, dict):
        pairs = ((left[key], right[key]) for key in left)
        return left.keys() == right.keys() and all(
            _same(*pair, ignore_case=ignore_case) for pair in pairs
        )
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(
            _same(*pair, ignore_case=ignore_case) for pair in zip(left, right, strict=True)
        )
    if isinstance(left, str) and isinstance(right, str):
        return len({comparable(text, ignore_case=ignore_case) for text in (left, right)}) == 1
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _difference(field: str | None, expected: Json, found: Json) -> str:
    return f"{f'{field}: e' if field else 'E'}xpected {shown(expected)}, got {shown(found)}."


class ExactConfig(Frozen):
    SHORTHAND: ClassVar[str] = "value"

    value: Json = named(*_VALUE)
    field: str | None = named("field", "path")
    ignore_case: bool = False


@provider(
    port="Evaluator", name="exact", config=ExactConfig, deterministic=True, latency_class="fast"
)
class Exact(OutputGrader):
    def __init__(self, config: ExactConfig) -> None:
        self._config = config

    async def grade_output(self, sample: EvalSample) -> Grade:
        field, expected = self._config.field, self._config.value
        if expected is None:
            expected = expected_at(sample, field) if field else sample.expect
        found = value_at(sample.output, field)
        if found is not MISSING and _same(found, expected, ignore_case=self._config.ignore_case):
            return Grade.of(True)
        return Grade.of(False, _difference(field, expected, found))


class FieldEqualsConfig(Frozen):
    SHORTHAND: ClassVar[str] = "fields"

    # Paths whose values are in `expect`, or each path with its value.
    fields: JsonObject | Texts = named("fields", "field", "path", "paths", "key", default=())
    value: Json = named(*_VALUE)
    ignore_case: bool = False


@provider(
    port="Evaluator",
    name="field_equals",
    config=FieldEqualsConfig,
    deterministic=True,
    latency_class="fast",
)
class FieldEquals(OutputGrader):
    def __init__(self, config: FieldEqualsConfig) -> None:
        self._config = config

    async def grade_output(self, sample: EvalSample) -> Grade:
        wanted = self._wanted(sample)
        if not wanted or MISSING in wanted.values():
            return nothing_expected("field_equals")
        failures = [
            _difference(field, expected, found)
            for field, expected in wanted.items()
            for found in [value_at(sample.output, field)]
            if not _same(found, expected, ignore_case=self._config.ignore_case)
        ]
        return share_of(len(wanted), failures)

    def _wanted(self, sample: EvalSample) -> JsonObject:
        fields, value = self._config.fields, self._config.value
        if isinstance(fields, dict):
            return fields
        if fields:
            return {path: expected_at(sample, path) if value is None else value for path in fields}
        return next((each for each in (value, sample.expect) if isinstance(each, dict)), {})


class NumericCloseConfig(Frozen):
    SHORTHAND: ClassVar[str] = "field"

    field: str | None = named("field", "path", "key")
    value: float | None = named(*_VALUE, "target", allow_inf_nan=False)
    tolerance: float = named(
        "tolerance", "abs_tol", "abs", "atol", "tol", "absolute", "delta", default=1e-6, ge=0
    )
    relative: float = named(
        "relative", "rel_tol", "rel", "rtol", "relative_tolerance", default=0, ge=0
    )

    @model_validator(mode="before")
    @classmethod
    def _read_lone_number(cls, given: Any) -> Any:
        is_number = isinstance(given, dict) and type(given.get("field")) in (int, float)
        return {**given, "field": None, "value": given["field"]} if is_number else given


@provider(
    port="Evaluator",
    name="numeric_close",
    config=NumericCloseConfig,
    deterministic=True,
    latency_class="fast",
)
class NumericClose(OutputGrader):
    def __init__(self, config: NumericCloseConfig) -> None:
        self._config = config

    async def grade_output(self, sample: EvalSample) -> Grade:
        config, wanted = self._config, self._wanted(sample)
        if not wanted:
            return nothing_expected("numeric_close")
        failures = []
        for field, expected in wanted.items():
            found = value_at(sample.output, field)
            # A whole answer may say its number in words, but a field must hold one.
            number = None if field and isinstance(found, str) else _number_in(found)
            allowed = max(config.tolerance, config.relative * abs(expected))
            # The margin allows for rounding: as floats, 1.01 and 1 differ by a little more than
            # 0.01.
            if number is None or abs(number - expected) > allowed + 4 * math.ulp(expected):
                failures.append(_difference(field, expected, found))
        return share_of(len(wanted), failures)

    def _wanted(self, sample: EvalSample) -> dict[str | None, float]:
        field, value = self._config.field, self._config.value
        if value is None and field is None and isinstance(sample.expect, dict):
            return {k: v for k, v in sample.expect.items() if type(v) in (int, float)}
        number = _number_in(expected_at(sample, field)) if value is None else value
        return {} if number is None else {field: number}


def _number_in(value: Json) -> float | None:
    """A number, or the only one in a text."""
    if isinstance(value, str):
        found = _NUMBER.findall(re.sub(r"-[$€£]", "-", value))
        value = float(found[0].replace(",", "")) if len(found) == 1 else None
    return value if type(value) in (int, float) and math.isfinite(value) else None


class SchemaValidConfig(Frozen):
    SHORTHAND: ClassVar[str] = "json_schema"

    json_schema: JsonObject | None = named("schema", "json_schema")

    @field_validator("json_schema", mode="before")
    @classmethod
    def _compiles(cls, given: Any) -> Any:
        try:
            Schema(given if isinstance(given, dict) else {})
        except SpecError as error:
            raise ValueError(error.message) from None
        return None if given is True else given


@provider(
    port="Evaluator",
    name="schema_valid",
    config=SchemaValidConfig,
    deterministic=True,
    latency_class="fast",
)
class SchemaValid(OutputGrader):
    """By the task's output type, unless it is given a schema. Without either, all but null fits."""

    def __init__(self, config: SchemaValidConfig) -> None:
        given = config.json_schema
        self._schema = None if given is None else Schema(given, check_formats=False)

    async def grade_output(self, sample: EvalSample) -> Grade:
        if sample.output is None and not (self._schema or sample.output_schema is not None):
            return Grade.of(False, "The output is null.")
        schema = self._schema or Schema(sample.output_schema or {}, check_formats=False)
        errors = schema.errors(sample.output) and schema.errors(parsed(sample.output))
        return Grade.of(not errors, summarize(errors) or None)
