"""Mistakes in a file, each with its place and, where there is one, the nearest valid word."""

import difflib
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias, get_args

from pydantic import BaseModel, ValidationError

from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import ExpressionError, SpecError

KeyPath: TypeAlias = tuple[str | int, ...]

_MOST_SHOWN = 20
_PLAINER = {
    "missing": "this key is required",
    "model_type": "this should be a mapping of keys to values",
    "dict_type": "this should be a mapping of keys to values",
    "tuple_type": "this should be a list",
    "list_type": "this should be a list",
    "string_type": "this should be text",
}


@dataclass(frozen=True)
class Problem:
    message: str
    file: str | None = None
    line: int | None = None
    key: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        sentence = self.message if self.message.endswith((".", "?", "'")) else f"{self.message}."
        return ": ".join(part for part in (place, self.key, sentence) if part)


def refusal(problems: Sequence[Problem], kind: type[SpecError] = SpecError) -> SpecError:
    """One error for all the problems. Details hold the first one's place, and all as `errors`."""
    problems = list(dict.fromkeys(problems))
    lines = [str(problem) for problem in problems[:_MOST_SHOWN]]
    if len(problems) > _MOST_SHOWN:
        lines.append(f"And {len(problems) - _MOST_SHOWN} more.")
    first = problems[0]
    errors = [asdict(problem) for problem in problems]
    return kind("\n".join(lines), file=first.file, line=first.line, key=first.key, errors=errors)


def problems_in(error: SpecError) -> list[Problem]:
    """The problems that a SpecError reports."""
    listed = [Problem(**problem) for problem in error.details.get("errors", ())]
    return listed or [Problem(error.message)]


def format_path(path: Iterable[str | int]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).removeprefix(".")


def nearest(word: str, choices: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    spellings = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:200].lower(), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to put after "unknown ...": the nearest choice, else all of them."""
    choices = sorted(set(choices))
    if match := nearest(word, choices):
        return f" Did you mean {match!r}?"
    return f" The choices are: {', '.join(choices[:30])}." if choices else ""


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def problems_of(
    error: ValidationError, model: type[BaseModel], value: Json, also_valid: Iterable[str] = ()
) -> list[tuple[KeyPath, str]]:
    """Pydantic's errors in plain words. `also_valid` holds keys that sit beside the model's own."""
    found: dict[KeyPath, str] = {}
    misspelt: set[KeyPath] = set()
    for detail in error.errors(include_url=False):
        path = path_in(value, detail["loc"], missing=detail["type"] == "missing")
        # A list whose only items are wrong also counts as too short.
        if detail["type"] == "too_short" and any(inner[: len(path)] == path for inner in found):
            continue
        message = detail["msg"].removeprefix("Value error, ").replace("Input should", "this should")
        if detail["type"] in ("extra_forbidden", "unexpected_keyword_argument") and path:
            keys = [key for owner in _models_at(model, path[:-1]) for key in keys_of(owner)]
            keys += also_valid if len(path) == 1 else ()
            message = f"unknown key {path[-1]!r}.{suggest(str(path[-1]), keys)}"
            misspelt.add((*path[:-1], nearest(str(path[-1]), keys) or ""))
        elif detail["type"] in ("enum", "literal_error") and isinstance(detail["input"], str):
            message += f", not {detail['input'][:60]!r}"
        found.setdefault(path, _PLAINER.get(detail["type"], message))
    # A required key that is missing because it is misspelt is one mistake, not two.
    return [
        (path, message)
        for path, message in found.items()
        if not (path in misspelt and message == _PLAINER["missing"])
    ]


def path_in(value: Json, location: Sequence[str | int], *, missing: bool = False) -> KeyPath:
    """The parts of a Pydantic location that are keys of `value`, without its names for unions."""
    path: list[str | int] = []
    for position, part in enumerate(location, 1):
        in_list = isinstance(value, list | tuple) and isinstance(part, int) and part < len(value)
        if in_list or (isinstance(value, Mapping) and part in value):
            value = value[part]
            path.append(part)
        elif missing and position == len(location):
            path.append(part)
    return tuple(path)


def _models_at(annotation: Any, path: KeyPath) -> Iterator[type[BaseModel]]:
    """The models that the value at `path` may be."""
    if inspect.isclass(annotation) and not get_args(annotation):
        if issubclass(annotation, BaseModel) and not path:
            yield annotation
        elif issubclass(annotation, BaseModel):
            for key, field in zip(
                keys_of(annotation), annotation.model_fields.values(), strict=True
            ):
                if key == path[0]:
                    yield from _models_at(field.annotation, path[1:])
        return
    origin = getattr(annotation, "__origin__", None)
    is_container = not hasattr(annotation, "__metadata__") and hasattr(origin, "__iter__")
    for argument in get_args(annotation):
        yield from _models_at(
            argument, path[1:] if is_container and inspect.isclass(origin) else path
        )


@contextmanager
def located(place: Problem) -> Iterator[None]:
    """Give a place to any error inside that has no line of its own. Its class is kept."""
    try:
        yield
    except (SpecError, ExpressionError) as error:
        if error.details.get("errors"):
            raise
        kind = type(error) if isinstance(error, SpecError) else InvalidExpression
        raise refusal([replace(place, message=error.message)], kind) from error.__cause__


class InvalidExpression(SpecError, ExpressionError):
    """A spec holds an expression that doesn't compile. Catching either parent catches it."""
