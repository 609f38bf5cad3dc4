"""Graders that look for something in the output's text."""

import json
from functools import partial
from typing import Any, ClassVar

from pydantic import field_validator, model_validator

from harnessweaver import EvalSample, Grade, provider
from harnessweaver.kit import Frozen, Json, canonical_json, strings_in
from harnessweaver.providers.builtin.graders.base import (
    MISSING,
    OutputGrader,
    Texts,
    comparable,
    named,
    nothing_expected,
    share_of,
    shown,
    value_at,
)
from harnessweaver.providers.builtin.guards.citations import cited_ids
from harnessweaver.providers.builtin.guards.linear import compile_linear


class _SearchConfig(Frozen):
    field: str | None = named("field", "path")
    ignore_case: bool = named("ignore_case", "case_insensitive", default=False)
    case_sensitive: bool = True

    @property
    def folds_case(self) -> bool:
        return self.ignore_case or not self.case_sensitive


def _texts_of(value: Json) -> list[str]:
    """A structured value is searched string by string, and as JSON with and without spaces."""
    if value is MISSING:
        return []
    if value is None or isinstance(value, str):
        return [value or ""]
    return [*strings_in(value), canonical_json(value), json.dumps(value, ensure_ascii=False)]


def _expected_texts(sample: EvalSample, *keys: str | None) -> list[str]:
    """`expect`, or where that is a mapping, what it has under one of the keys."""
    expect = sample.expect
    if isinstance(expect, dict):
        expect = next((expect[key] for key in keys if key in expect), None)
    listed = expect if isinstance(expect, list) else [expect]
    return [str(each) for each in listed if type(each) in (str, int, float) and each != ""]


class ContainsConfig(_SearchConfig):
    SHORTHAND: ClassVar[str] = "text"

    text: Texts = named(
        "text", "texts", "value", "values", "substring", "substrings", "all", "expected", default=()
    )
    any_of: Texts = named("any", "any_of", default=())
    none_of: Texts = named("none", "none_of", "not", default=())


@provider(
    port="Evaluator",
    name="contains",
    config=ContainsConfig,
    deterministic=True,
    latency_class="fast",
)
class Contains(OutputGrader):
    def __init__(self, config: ContainsConfig) -> None:
        self._config = config

    async def grade_output(self, sample: EvalSample) -> Grade:
        config, found = self._config, value_at(sample.output, self._config.field)
        fold = partial(comparable, ignore_case=config.folds_case)
        texts = [fold(text) for text in _texts_of(found)]

        def holds(wanted: str) -> bool:
            return any(fold(wanted) in text for text in texts)

        needed = list(config.text)
        if not (needed or config.any_of or config.none_of):
            needed = _expected_texts(sample, config.field, "contains")
        failures = [
            f"{shown(each)} is not in {shown(found)}." for each in needed if not holds(each)
        ]
        failures += [f"{shown(each)} is in the output." for each in config.none_of if holds(each)]
        if config.any_of and not any(map(holds, config.any_of)):
            failures.append(f"None of {shown(config.any_of)} is in {shown(found)}.")
        checked = len(needed) + len(config.none_of) + bool(config.any_of)
        return share_of(checked, failures) if checked else nothing_expected("contains")


class RegexConfig(_SearchConfig):
    SHORTHAND: ClassVar[str] = "pattern"

    pattern: Texts = named("pattern", "patterns", "regex", "value", "matches", default=())

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                compile_linear(pattern)
            except ValueError as error:
                raise ValueError(_not_a_pattern(error)) from None
        return patterns


def _not_a_pattern(error: ValueError) -> str:
    return f"this is not an RE2 pattern ({error}). RE2 has no backreferences and no lookaround"


@provider(
    port="Evaluator", name="regex", config=RegexConfig, deterministic=True, latency_class="fast"
)
class Regex(OutputGrader):
    def __init__(self, config: RegexConfig) -> None:
        self._config = config

    async def grade_output(self, sample: EvalSample) -> Grade:
        config, found = self._config, value_at(sample.output, self._config.field)
        patterns = config.pattern or _expected_texts(sample, config.field, "regex", "pattern")
        if not patterns:
            return nothing_expected("regex")
        try:
            compiled = {p: compile_linear(p, ignore_case=config.folds_case) for p in patterns}
        except ValueError as error:
            return Grade.of(False, f"expect: {_not_a_pattern(error)}.")
        failures = [
            f"/{pattern}/ does not match {shown(found)}."
            for pattern, regex in compiled.items()
            if not any(regex.search(text) for text in _texts_of(found))
        ]
        return share_of(len(compiled), failures)


class CitationPresentConfig(Frozen):
    SHORTHAND: ClassVar[str] = "ids"

    ids: Texts = named("ids", "id", "sources", "source", "citations", default=())
    at_least: int = named("min", "at_least", "min_count", "min_citations", default=1, ge=1)
    field: str | None = named("field", "path")

    @model_validator(mode="before")
    @classmethod
    def _read_lone_count(cls, given: Any) -> Any:
        is_count = isinstance(given, dict) and isinstance(given.get("ids"), int)
        return {**given, "ids": (), "min": int(given["ids"])} if is_count else given


@provider(
    port="Evaluator",
    name="citation_present",
    config=CitationPresentConfig,
    deterministic=True,
    latency_class="fast",
)
class CitationPresent(OutputGrader):
    """Citations look like `[id]`."""

    def __init__(self, config: CitationPresentConfig) -> None:
        self._config = config

    async def grade_output(self, sample: EvalSample) -> Grade:
        config = self._config
        needed = list(config.ids)
        # An `expect` that is no mapping holds the expected answer, not the ids of its sources, so
        # it isn't used here.
        if not needed and isinstance(sample.expect, dict):
            needed = _expected_texts(sample, "citations", "sources")
        texts = strings_in(value_at(sample.output, config.field))
        cited = {source for text in texts for source in cited_ids(text, frozenset(needed))}
        failures = [f"[{source}] is not cited." for source in needed if source not in cited]
        if len(cited) < config.at_least:
            failures.append(f"The output cites {len(cited)} sources, not {config.at_least}.")
        return Grade.of(not failures, " ".join(failures) or None)
