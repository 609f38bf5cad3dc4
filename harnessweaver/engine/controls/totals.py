"""A running total, prepared for the governor: its identity, its period, and what a call adds."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Self
from zoneinfo import ZoneInfo

from harnessweaver.contract.policy import PolicyRequest
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.totals import Total
from harnessweaver.support.cel_tree import parse_tree
from harnessweaver.support.expressions import POLICY_VARIABLES, Expression
from harnessweaver.support.jsonsafe import clean_text, digest_of
from harnessweaver.support.placeholders import BUILT_IN_MARK, ESCAPED, NUMBERED, PLAIN

_ARGUMENT = re.compile(r"""args(?:\.(\w+)|\[['"]([^'"]+)['"]\])""")
_FIELD = re.compile(r"""[\w.]+(\[['"][^'"]+['"]\])*""")
_DECIMAL = re.compile(r"[-+]?[0-9]{1,40}(\.[0-9]{1,40})?")


@dataclass(frozen=True, slots=True)
class RunningTotal:
    # Where the spec sets it, as in `tools[pay].totals[0]` or `tools.totals[daily]`.
    source: str
    rules: Total
    tools: tuple[str, ...]
    series: str
    sum: Expression
    by: Expression | None

    @classmethod
    def of(cls, source: str, rules: Total, tools: tuple[str, ...]) -> Self:
        tools = tuple(sorted(set(tools)))
        spelled = [" ".join((text or "").split()) for text in (rules.sum, rules.by)]
        by = None if rules.by is None else Expression(rules.by, POLICY_VARIABLES)
        series = digest_of([list(tools), *spelled])
        return cls(source, rules, tools, series, Expression(rules.sum, POLICY_VARIABLES), by)

    @property
    def window_name(self) -> str:
        """Equal for totals that always have the same use."""
        return digest_of([self.series, str(self.rules.per), self.rules.zone])

    @property
    def summed_argument(self) -> str | None:
        return _argument_named_by(_when_it_counts(self.rules.sum))

    @property
    def grouping_argument(self) -> str | None:
        return _argument_named_by(self.rules.by or "")

    def amount_of(self, request: PolicyRequest) -> Decimal | None:
        """None if it can't be evaluated, or isn't a number."""
        value = self.sum.value(request.variables(self.sum.variables))
        if isinstance(value, float) and not _FIELD.fullmatch(self.rules.sum.strip()):
            # CEL calculates in binary, where 3.0 * 0.1 is 0.30000000000000004.
            amount = Decimal(f"{value:.15g}")
        elif type(value) in (int, float) or (isinstance(value, str) and _DECIMAL.fullmatch(value)):
            amount = Decimal(str(value))
        else:
            return None
        return max(Decimal(0), amount) if amount.is_finite() else None

    def group_of(self, request: PolicyRequest) -> list[str] | None:
        """The `by` value as text: several if it is a list. None if it tells no calls apart."""
        if self.by is None:
            return []
        value = self.by.value(request.variables(self.by.variables))
        parts = value if isinstance(value, list) else [value]
        if not parts or not all(isinstance(part, str | int | float) for part in parts):
            return None
        texts = list(map(_as_text, parts))
        return None if any(map(_is_placeholder, texts)) else texts

    def since(self, now: datetime) -> datetime:
        """The earliest moment whose calls count at `now`."""
        per = self.rules.per
        if isinstance(per, timedelta):
            return now - per + timedelta.resolution
        return self._first_day(now).astimezone(UTC)

    def until(self, at: datetime) -> datetime:
        """When a call that is made at `at` stops counting."""
        per = self.rules.per
        if isinstance(per, timedelta):
            return at + per
        first = self._first_day(at)
        if per == "day":
            return (first + timedelta(days=1)).astimezone(UTC)
        return (first + timedelta(days=31)).replace(day=1).astimezone(UTC)

    def local(self, at: datetime) -> datetime:
        return at.astimezone(ZoneInfo(self.rules.zone))

    def _first_day(self, at: datetime) -> datetime:
        midnight = self.local(at).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        return midnight if self.rules.per == "day" else midnight.replace(day=1)


def totals_in(spec: EffectiveSpec) -> list[RunningTotal]:
    own = [
        RunningTotal.of(f"tools[{name}].totals[{index}]", rules, (name,))
        for name, manifest in spec.manifests.items()
        for index, rules in enumerate(manifest.spec.totals)
    ]
    shared = [RunningTotal.of(f"tools.totals[{t.id}]", t, t.tools) for t in spec.tools.totals]
    return own + shared


def totals_by_tool(spec: EffectiveSpec) -> dict[str, list[RunningTotal]]:
    found = defaultdict(list)
    for total in totals_in(spec):
        for tool in total.tools:
            found[tool].append(total)
    return dict(found)


@cache
def _when_it_counts(adds: str) -> str:
    """`args.usd` for `condition ? args.usd : 0`, which is how a total counts only some calls."""
    tree = parse_tree(adds)
    return (
        tree.parts[1].source if tree and tree.kind == "?:" and tree.parts[2].source == "0" else adds
    )


def _argument_named_by(source: str) -> str | None:
    found = _ARGUMENT.fullmatch(source.strip())
    return found[1] or found[2] if found else None


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # A character that nobody can see, such as a zero-width space, makes no other invoice.
    return "".join(c for c in clean_text(str(value)) if unicodedata.category(c) != "Cf").strip()


def _is_placeholder(text: str) -> bool:
    marks = (BUILT_IN_MARK, NUMBERED, ESCAPED)
    return bool(PLAIN.fullmatch(text)) or any(mark.search(text) for mark in marks)
