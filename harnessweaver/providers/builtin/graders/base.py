"""What the graders share: finding a field of the output, and wording a difference."""

import json
import re
import unicodedata
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field

from harnessweaver import EvalSample, Grade, RunStatus
from harnessweaver.kit import Json

MISSING: Any = object()
_LONGEST_SHOWN = 200


def _as_texts(value: object) -> object:
    listed = value if isinstance(value, list | tuple) else [value]
    return [str(each) if type(each) in (int, float) else each for each in listed]


# One text or several.
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


def named(*names: str, default: Any = None, **limits: Any) -> Any:
    """A setting that goes by any of these names."""
    return Field(default=default, validation_alias=AliasChoices(*names), **limits)


class OutputGrader:
    """A run that didn't complete has no output, so it fails."""

    async def grade(self, sample: EvalSample) -> Grade:
        if sample.status != RunStatus.COMPLETED:
            return Grade.of(False, f"There is no output: the run is {ending_of(sample)}.")
        return await self.grade_output(sample)

    async def grade_output(self, sample: EvalSample) -> Grade:
        raise NotImplementedError


def ending_of(sample: EvalSample) -> str:
    return f"{sample.status} ({sample.error_code})" if sample.error_code else sample.status


def value_at(value: Json, path: str | None) -> Json:
    """The value at a path such as `lines[0].total`, or MISSING. Text may hold JSON."""
    if not path:
        return value
    value = parsed(value)
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return MISSING
    return value


def expected_at(sample: EvalSample, path: str | None) -> Json:
    """The same field of `expect`. An `expect` that is no mapping is that field's value."""
    if sample.expect is None:
        return MISSING
    return value_at(sample.expect, path) if isinstance(sample.expect, dict) else sample.expect


def comparable(text: str, *, ignore_case: bool) -> str:
    """The text in normal form, since an accent may be typed with its letter or after it."""
    return unicodedata.normalize("NFC", text.casefold() if ignore_case else text)


def parsed(value: Json) -> Json:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def shown(value: Json) -> str:
    if value is MISSING:
        return "nothing"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"


def share_of(checked: int, failures: list[str]) -> Grade:
    """Passes if nothing failed. The score is the share that didn't."""
    score = 1 - len(failures) / checked
    return Grade(passed=not failures, score=score, reason=" ".join(failures) or None)


def nothing_expected(grader: str) -> Grade:
    return Grade.of(False, f"Nothing is expected. Give {grader} a value, or the case an `expect`.")
