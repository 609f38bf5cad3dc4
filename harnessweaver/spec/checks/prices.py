"""Dollar budgets that would limit nothing, because the model has no known price."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harnessweaver.contract.models import ModelRequest
from harnessweaver.spec.model.pricing import has_price
from harnessweaver.support.jsonsafe import strings_in
from harnessweaver.support.problems import KeyPath, Problem

if TYPE_CHECKING:
    from harnessweaver.spec.effective import EffectiveSpec


def unpriced_budgets(spec: "EffectiveSpec") -> Iterator[Problem]:
    """One problem for each `max_usd`, and each model under it that has no price."""
    models = spec.models
    states_costs = models.provider == "scripted" and "cost_usd" in strings_in(models.model_extra)
    if states_costs and spec.budgets.unpriced == "warn":
        return
    # A session without a task runs the default model under the spec's own budget.
    wide: KeyPath = ("budgets", "per_run", "max_usd")
    limited = [(wide, models.default)] if spec.budgets.per_run.max_usd is not None else []
    for name, task in spec.tasks.items():
        if task.budget.max_usd is not None:
            limited.append((("tasks", name, "budget", "max_usd"), task.model or models.default))
        elif spec.budgets.per_run.max_usd is not None:
            limited.append((wide, task.model or models.default))
    for path, alias in dict.fromkeys(limited):
        if alias is None:
            continue
        model = models.aliases.get(alias, alias)
        if not has_price(ModelRequest(messages=(), alias=alias, model=model), models.prices):
            yield spec.assembly.tree.problem(
                path,
                f"the model {model!r} has no known price, so this limit holds only if its server "
                "reports each call's cost. Add the model to models.prices",
            )
