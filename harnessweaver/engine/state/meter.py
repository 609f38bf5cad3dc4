"""What a run has used, against its budget."""

from decimal import Decimal
from typing import Literal, TypeAlias

from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.models import Usage
from harnessweaver.engine.state.progress import Progress

Counted: TypeAlias = Literal["model_calls", "tool_calls"]


def tighter(first: Budget, second: Budget) -> Budget:
    if vars(first) == vars(second):
        return first
    limits = {}
    for name in Budget.model_fields:
        given = [
            limit for limit in (getattr(first, name), getattr(second, name)) if limit is not None
        ]
        limits[name] = min(given, default=None)
    return Budget(**limits)


class _UnderWay:
    """Counts the calls inside its `with`, so that calls side by side can't overshoot."""

    count = 0

    def __enter__(self) -> None:
        self.count += 1

    def __exit__(self, *raised: object) -> None:
        self.count -= 1


class Meter:
    def __init__(self, progress: Progress) -> None:
        self._used = progress
        self.under_way = {"model_calls": _UnderWay(), "tool_calls": _UnderWay()}

    @property
    def usage(self) -> Usage:
        return Usage(input_tokens=self._used.input_tokens, output_tokens=self._used.output_tokens)

    @property
    def cost_usd(self) -> float | None:
        """Unknown as soon as one call's cost is, rather than a sum that looks complete."""
        return float(self._used.cost_usd) if self._used.cost_known else None

    def charge_model(self, usage: Usage | Progress, cost: Decimal | None, calls: int = 1) -> None:
        used = self._used
        used.model_calls += calls
        used.input_tokens += usage.input_tokens
        used.output_tokens += usage.output_tokens
        used.cost_usd = str(Decimal(used.cost_usd) + (cost or 0))
        used.cost_known &= cost is not None

    def charge(self, child: Progress) -> None:
        self.charge_model(child, Decimal(child.cost_usd), child.model_calls)
        self._used.tool_calls += child.tool_calls
        self._used.cost_known &= child.cost_known

    def limit_in_the_way(self, budget: Budget, call: Counted) -> str | None:
        """The name of a limit that leaves no room for one more call."""
        most = getattr(budget, f"max_{call}")
        if most is not None and getattr(self._used, call) + self.under_way[call].count >= most:
            return f"max_{call}"
        if call == "model_calls":
            for name, left in self._spendable(budget).items():
                if left <= 0:
                    return name
        return None

    def limit_passed(self, budget: Budget) -> str | None:
        return next((name for name, left in self._spendable(budget).items() if left < 0), None)

    def remaining(self, budget: Budget) -> Budget:
        left: dict[str, Decimal | int] = dict(self._spendable(budget))
        for call in ("model_calls", "tool_calls"):
            if (most := getattr(budget, f"max_{call}")) is not None:
                left[f"max_{call}"] = most - getattr(self._used, call) - self.under_way[call].count
        return Budget.model_validate({name: max(amount, 0) for name, amount in left.items()})

    def _spendable(self, budget: Budget) -> dict[str, Decimal | int]:
        left: dict[str, Decimal | int] = {}
        if budget.max_usd is not None:
            left["max_usd"] = Decimal(str(budget.max_usd)) - Decimal(self._used.cost_usd)
        if budget.max_tokens is not None:
            used = self._used.input_tokens + self._used.output_tokens
            left["max_tokens"] = budget.max_tokens - used
        return left
