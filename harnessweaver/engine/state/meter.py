"""What a run has used, against its own budget and those of the runs above it."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Literal, NamedTuple, Self, TypeAlias

from harnessweaver.contract.base import Json
from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.models import Usage
from harnessweaver.engine.state.progress import Progress

Counted: TypeAlias = Literal["model_calls", "tool_calls"]


def tighter(first: Budget, second: Budget) -> Budget:
    if first == second:
        return first
    limits = {}
    for name in Budget.model_fields:
        given = [
            limit for limit in (getattr(first, name), getattr(second, name)) if limit is not None
        ]
        limits[name] = min(given, default=None)
    return Budget(**limits)


class Use(NamedTuple):
    model_calls: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: Decimal = Decimal(0)

    @classmethod
    def of(cls, used: Progress) -> Self:
        counts = (used.model_calls, used.tool_calls, used.input_tokens, used.output_tokens)
        return cls(*counts, Decimal(used.cost_usd))

    @classmethod
    def load(cls, stored: Json) -> Self:
        return cls._make([*stored[:-1], Decimal(stored[-1])]) if stored else cls()

    def dump(self) -> Json:
        return [*self[:-1], str(self.cost_usd)]

    def plus(self, other: "Use") -> "Use":
        return Use._make(map(operator.add, self, other))

    def beyond(self, other: "Use") -> "Use":
        return Use._make(max(difference, 0) for difference in map(operator.sub, self, other))


# The most that a model call can use. It is a function because it is rarely needed and not cheap.
WorstCase: TypeAlias = Callable[[], Use]


class Meter:
    """A child's meter reports to its parent's at once, so children side by side share a budget."""

    def __init__(self, run_id: str, progress: Progress, budget: Budget) -> None:
        self.run_id = run_id
        self.budget = budget
        self.parent: Meter | None = None
        self._progress = progress
        # What each child has used so far, as its own meter last reported it.
        self._children: dict[str, Use] = {}
        # The calls under way, in this run and below it.
        self._under_way: dict[Counted, list[WorstCase]] = {"model_calls": [], "tool_calls": []}

    def lineage(self) -> Iterator["Meter"]:
        meter: Meter | None = self
        while meter is not None:
            yield meter
            meter = meter.parent

    @contextmanager
    def under_way(self, call: Counted, worst_case: WorstCase = Use) -> Iterator[None]:
        """Counts a call from its start, so that calls side by side can't overshoot."""
        lists = [meter._under_way[call] for meter in self.lineage()]
        for calls in lists:
            calls.append(worst_case)
        try:
            yield
        finally:
            for calls in lists:
                calls.remove(worst_case)

    def charge_model(
        self, usage: Usage, cost: Decimal | None, calls: int, *, estimated: bool
    ) -> None:
        self._progress.usage_estimated |= estimated
        self._progress.cost_known &= cost is not None
        self.charge(Use(calls, 0, usage.input_tokens, usage.output_tokens, cost or Decimal(0)))

    def charge(self, use: Use) -> None:
        used = self._progress
        used.model_calls += use.model_calls
        used.tool_calls += use.tool_calls
        used.input_tokens += use.input_tokens
        used.output_tokens += use.output_tokens
        used.cost_usd = str(Decimal(used.cost_usd) + use.cost_usd)
        for meter in self.lineage():
            if meter.parent is not None:
                meter.parent._children[meter.run_id] = meter._total()

    def charge_for_child(self, child_id: str, child: Progress, *, is_final: bool) -> None:
        """Take over what a child has used since it was last charged for."""
        charged, used = dict(self._progress.charged_for or {}), Use.of(child)
        before = Use.load(charged.pop(child_id, None))
        if not is_final:
            charged[child_id] = used.dump()
        self._progress.charged_for = charged or None
        self._progress.cost_known &= child.cost_known
        self._progress.usage_estimated |= child.usage_estimated
        self._children.pop(child_id, None)
        added = used.beyond(before)
        self._progress.children_use = Use.load(self._progress.children_use).plus(added).dump()
        self.charge(added)

    def limit_in_the_way(self, call: Counted) -> tuple[str, Budget] | None:
        """The name of a limit that leaves no room for one more call, and the budget that has it."""
        for meter in self.lineage():
            names = ("max_usd", "max_tokens") if call == "model_calls" else ()
            for name in (f"max_{call}", *names):
                if (left := meter._left(name)) is not None and left <= 0:
                    return name, meter.budget
        return None

    def limit_passed(self) -> tuple[str, Budget] | None:
        for meter in self.lineage():
            for name in ("max_usd", "max_tokens"):
                if (left := meter._left(name)) is not None and left < 0:
                    return name, meter.budget
        return None

    def is_crowded(self, worst_case: WorstCase) -> bool:
        """Whether a model call might pass a limit together with those that are under way."""
        return any(meter._might_not_fit(worst_case) for meter in self.lineage())

    def remaining(self) -> Budget:
        names = ("max_usd", "max_tokens", "max_model_calls", "max_tool_calls")
        left = {name: self._left(name) for name in names}
        return Budget.model_validate({k: max(v, 0) for k, v in left.items() if v is not None})

    def _might_not_fit(self, worst_case: WorstCase) -> bool:
        if not (others := self._under_way["model_calls"]):
            return False
        # Once a cost has turned out to be unknown, waiting for the next one would tell us nothing.
        usd = self._left("max_usd") if self._progress.cost_known else None
        tokens = self._left("max_tokens")
        if usd is None and tokens is None:
            return False
        needed = worst_case()
        for other in others:
            needed = needed.plus(other())
        too_many = tokens is not None and needed.input_tokens + needed.output_tokens > tokens
        return too_many or (usd is not None and needed.cost_usd > usd)

    def _left(self, limit: str) -> Decimal | int | None:
        most: int | None = getattr(self.budget, limit)
        if most is None:
            return None
        used = self._total()
        match limit:
            case "max_usd":
                return Decimal(str(most)) - used.cost_usd
            case "max_tokens":
                return most - used.input_tokens - used.output_tokens
            case "max_model_calls":
                return most - used.model_calls - len(self._under_way["model_calls"])
            case _:
                return most - used.tool_calls - len(self._under_way["tool_calls"])

    def _total(self) -> Use:
        total, charged = Use.of(self._progress), self._progress.charged_for or {}
        for child_id, used in self._children.items():
            total = total.plus(used.beyond(Use.load(charged.get(child_id))))
        return total
