"""The budget of one run: the spec's, under its task's, under the caller's."""

from collections.abc import Mapping
from typing import Any

from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.errors import BoundViolation, LockViolation
from harnessweaver.spec.layering.bounds import show_amount
from harnessweaver.spec.model.sections import BudgetSection
from harnessweaver.support.yamlfiles import Document

_LIMITS = tuple(Budget.model_fields)


def run_budget(
    wide: BudgetSection, own: BudgetSection | None, override: Budget | Mapping[str, Any] | None
) -> Budget:
    """`own` is the task's budget, and None for a session without a task."""
    limits = _stated(wide) | (_stated(own) if own else {})
    if override is not None and not isinstance(override, Budget):
        override = Document("budget", dict(override)).validate(Budget)
    for name, value in _stated(override).items() if override else ():
        current = limits.get(name)
        if value == current:
            continue
        if name not in _overridable(wide, own):
            raise LockViolation(
                f"This run can't set {name}. List it under `overridable` in the task's budget."
            )
        if current is not None and value > current:
            raise BoundViolation(
                f"A run can only lower {name}, and {show_amount(value)} is above the spec's "
                f"{show_amount(current)}."
            )
        limits[name] = value
    return Budget(**limits)


def _stated(budget: Budget) -> dict[str, Any]:
    return {name: value for name in _LIMITS if (value := getattr(budget, name)) is not None}


def _overridable(wide: BudgetSection, own: BudgetSection | None) -> tuple[str, ...]:
    for section in (own, wide):
        if section and "overridable" in section.model_fields_set:
            return section.overridable
    # A session without a task may override every limit, since it has nowhere else to state its
    # budget.
    return _LIMITS if own is None else ()
