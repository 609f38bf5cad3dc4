"""Bounds: the range that a profile allows a number. Outside it is an error, never a clamp."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from pydantic import BaseModel

from harnessweaver.contract.base import Json, format_duration, parse_duration
from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.errors import BoundViolation
from harnessweaver.spec.layering.layers import Layer
from harnessweaver.spec.layering.merging import Mark, Tree
from harnessweaver.spec.model import shape
from harnessweaver.spec.model.sections import Sections
from harnessweaver.support.problems import KeyPath, Problem, refusal

PER_RUN = ("budgets", "per_run")


@dataclass(frozen=True)
class Bound:
    pattern: KeyPath
    lowest: float | None
    highest: float | None
    # The range in the profile's own words, such as "at most 5".
    wording: str
    mark: Mark

    def __str__(self) -> str:
        return f"{self.mark.origin} allows {self.wording}"

    def admits(self, value: Json) -> bool:
        number = amount(value)
        lowest = -math.inf if self.lowest is None else self.lowest
        highest = math.inf if self.highest is None else self.highest
        return lowest <= number <= highest

    def patterns(self) -> Iterator[KeyPath]:
        """The paths that this bound applies to: its own, and the same setting inside any task."""
        yield self.pattern
        if shape.overlaps(self.pattern, PER_RUN) and len(self.pattern) > 2:
            yield ("tasks", shape.ANY_KEY, "budget", *self.pattern[2:])
        if self.pattern[0] in ("approvals", "guardrails", "middleware"):
            yield ("tasks", shape.ANY_KEY, *self.pattern)


def amount(value: Json) -> float:
    """A number, or a duration's seconds. Anything else is NaN, which no range admits."""
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        try:
            return parse_duration(value).total_seconds()
        except ValueError:
            return math.nan


def show_amount(value: Json) -> str:
    if isinstance(value, timedelta):
        return format_duration(value)
    return str(value).removesuffix(".0")


def bounds_of(layer: Layer) -> Iterator[Bound]:
    for text, limits in layer.header.bounds.items():
        mark = Mark(layer, ("bounds", text))
        ends = {"at least": limits.min, "at most": limits.max}
        lowest, highest = (None if end is None else amount(end) for end in ends.values())
        wording = " and ".join(f"{k} {show_amount(v)}" for k, v in ends.items() if v is not None)
        pattern = shape.parse_path(text)
        bound = Bound(pattern, lowest, highest, wording, mark)
        if not wording or not bound.admits(lowest if highest is None else highest):
            message = "a bound needs min or max, as numbers or durations, with min below max"
            raise refusal([mark.problem(mark.at, message)])
        if shape.is_section(pattern) or shape.is_item_list(pattern):
            raise refusal([mark.problem(mark.at, "a bound applies to a number, not to a section")])
        yield bound


def check_bounds(tree: Tree, sections: Sections, bounds: Sequence[Bound]) -> None:
    problems = [problem for bound in bounds for problem in _breaches(tree, sections, bound)]
    if problems:
        raise refusal(problems, BoundViolation)


def fill_bounded_budgets(tree: Tree, bounds: Sequence[Bound]) -> None:
    """Give each bounded budget that nobody set the lowest of its maximums.

    Left unset it would be unlimited, and so escape the bound.
    """
    for name in Budget.model_fields:
        paths = [
            (*PER_RUN, name),
            *(("tasks", t, "budget", name) for t in tree.get(("tasks",)) or ()),
        ]
        for path in paths:
            caps = [
                (b.highest, b.mark)
                for b in bounds
                if b.highest is not None and shape.covers(b.pattern, path)
            ]
            if not caps or tree.get(path) is not None:
                continue
            highest, mark = min(caps, key=lambda cap: cap[0])
            inherited = tree.get((*PER_RUN, name))
            if math.isfinite(highest) and (inherited is None or amount(inherited) > highest):
                tree.put(path, highest if name in ("max_usd", "deadline") else int(highest), mark)


def _breaches(tree: Tree, sections: Sections, bound: Bound) -> Iterator[Problem]:
    for pattern in bound.patterns():
        for path, value in _values_at(sections, pattern, ()):
            if value is None:
                falls_back = path[0] == "tasks" and path[2:3] in (("budget",), ("approvals",))
                unset = (tree.nulls.get(path[:length]) for length in range(len(path), 0, -1))
                mark = next(filter(None, unset), None)
                # Unsetting a budget makes it unlimited, which satisfies a bound that has only a
                # minimum.
                is_unlimited = path[:2] == PER_RUN and bound.highest is None
                if mark and not (falls_back or is_unlimited):
                    yield mark.problem(path, f"this can't be unset: {bound}")
            elif not bound.admits(value) and not isinstance(value, tuple):
                mark = tree.marks.get(path, bound.mark)
                yield mark.problem(path, f"{show_amount(value)} is out of bounds: {bound}")


def _values_at(value: Json, pattern: KeyPath, path: KeyPath) -> Iterator[tuple[KeyPath, Json]]:
    if len(path) == len(pattern):
        yield path, value
        return
    if isinstance(value, BaseModel):
        value = dict(value)
    elif shape.is_item_list(path):
        value = {item.id: item for item in value}
    if not isinstance(value, dict):
        return
    wanted = pattern[len(path)]
    is_last = len(path) + 1 == len(pattern)
    for key in value if wanted == shape.ANY_KEY else [wanted]:
        if key in value or is_last:
            yield from _values_at(value.get(key), pattern, (*path, key))
