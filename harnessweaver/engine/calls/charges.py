"""Charging a run for a model call, whether the call finished or was cut short."""

import asyncio
from dataclasses import dataclass, field
from decimal import Decimal

from harnessweaver.contract.errors import ProviderError
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.engine.run.run import Run
from harnessweaver.spec.model.pricing import cost_of, has_price
from harnessweaver.wire.usage import estimate_usage


@dataclass
class Received:
    """What the provider has sent so far in one attempt."""

    pieces: list[str] = field(default_factory=list)
    response: ModelResponse | None = None

    def may_be_billed(self, error: BaseException) -> bool:
        """Whether the model had probably begun its work when this error ended the attempt."""
        if self.response is not None or any(self.pieces):
            return True
        if isinstance(error, ProviderError):
            return bool(error.details.get("partial"))
        return isinstance(error, asyncio.CancelledError)


def require_price(run: Run, request: ModelRequest) -> None:
    """Under `budgets.unpriced: refuse`, block a call that a dollar budget couldn't limit."""
    spec = run.plan.spec
    refuses = spec.budgets.unpriced == "refuse" and _has_dollar_budget(run)
    if refuses and not has_price(request, spec.models.prices):
        raise run.controls.blocked("budgets.unpriced", "model_unpriced", _unpriced(request))


def charge(
    run: Run, request: ModelRequest, response: ModelResponse, *, calls: int = 1
) -> Decimal | None:
    """Returns the cost, or None where it is unknown."""
    cost = cost_of(request, response, run.plan.spec.models.prices)
    if cost is None and run.state.progress.cost_known and _has_dollar_budget(run):
        run.timeline.note("model_unpriced", reason=_unpriced(request))
    run.state.meter.charge_model(response.usage, cost, calls, estimated=response.usage_estimated)
    run.host.telemetry.spent(request, cost)
    return cost


def charge_cut_short(
    run: Run, request: ModelRequest, received: Received, place: str | None
) -> None:
    """Vendors bill for an answer that nobody read to its end, but report usage only at the end."""
    response = received.response or ModelResponse(
        usage=estimate_usage(request, "".join(received.pieces), ()), usage_estimated=True
    )
    # Like any other failed attempt, it doesn't count towards `max_model_calls`.
    cost = charge(run, request, response, calls=0)
    details = {
        "place": place,
        **response.usage.model_dump(),
        "cost_usd": None if cost is None else float(cost),
        "estimated": response.usage_estimated,
    }
    reason = "Its usage is an estimate" if response.usage_estimated else None
    run.timeline.note("model_cut_short", details, reason=reason)


def _has_dollar_budget(run: Run) -> bool:
    return any(meter.budget.max_usd is not None for meter in run.state.meter.lineage())


def _unpriced(request: ModelRequest) -> str:
    model = f"The model {request.model!r}" if request.model else "The model"
    return f"{model} has no known price, so max_usd can't limit it. Add it to models.prices."
