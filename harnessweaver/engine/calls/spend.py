"""One request to the provider, within the run's budget and any daily or monthly limits."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from decimal import Decimal

from harnessweaver.contract.errors import BudgetExceeded, ProviderError
from harnessweaver.contract.governance import SpendHold
from harnessweaver.contract.models import ModelRequest, ModelResponse, Usage
from harnessweaver.engine.controls.pricing import cost_of
from harnessweaver.engine.run.run import Run

# Room for what a chat template adds around each message, and around the tools.
_TOKENS_PER_MESSAGE = 16
_TOKENS_FOR_TOOLS = 600


def input_bound(request: ModelRequest) -> int:
    """No tokenizer makes more tokens of a text than it has bytes."""
    sent = request.model_dump_json(
        include={"messages", "tools", "output_schema"}, exclude_defaults=True
    )
    framing = _TOKENS_PER_MESSAGE * len(request.messages)
    return len(sent.encode()) + framing + (_TOKENS_FOR_TOOLS if request.tools else 0)


async def paid_for(
    run: Run, request: ModelRequest, send: Callable[[ModelRequest], Awaitable[ModelResponse]]
) -> ModelResponse:
    """Send the request, charge the run for it, and return the response with its cost."""
    run.check_budget("model_calls")
    with run.meter.under_way["model_calls"]:
        if run.controls.has_spend_limits:
            return await _within_limits(run, request, send)
        return _charged(run, request, await send(request))[0]


def _charged(
    run: Run, request: ModelRequest, response: ModelResponse
) -> tuple[ModelResponse, Decimal | None]:
    cost = cost_of(request, response, run.plan.spec.models.prices)
    run.meter.charge_model(response.usage, cost)
    if cost is not None and response.cost_usd is None:
        response = response.model_copy(update={"cost_usd": float(cost)})
    return response, cost


async def _within_limits(
    run: Run, request: ModelRequest, send: Callable[[ModelRequest], Awaitable[ModelResponse]]
) -> ModelResponse:
    ledger, models = run.runtime.governed, run.plan.spec.models
    assert ledger is not None
    cap = request.max_tokens or models.default_max_tokens
    request = request.model_copy(update={"max_tokens": cap})
    worst = Usage(input_tokens=input_bound(request), output_tokens=cap)
    # Writing to the cache is the dearest way in which input can be billed.
    dearest = ModelResponse(usage=worst, cache_write_tokens=worst.input_tokens)
    hold = SpendHold(
        hold_id=f"hold_{secrets.token_hex(12)}",
        run_id=run.id,
        tenant=run.env.tenant,
        principal=run.env.principal.id,
        model=request.model,
        usd=cost_of(request, dearest, models.prices),
        tokens=worst.total_tokens,
        at=run.runtime.clock.now(),
    )
    try:
        await run.patiently(lambda: ledger.reserve_spend(hold))
    except BudgetExceeded as error:
        raise run.blocked("spend_limits", "budget_exceeded", error.message) from None
    # A call that is cut short may still be billed in full, so that is what it counts as.
    usd, tokens = hold.usd, hold.tokens
    try:
        response, cost = _charged(run, request, await send(request))
        usd, tokens = hold.usd if cost is None else cost, response.usage.total_tokens
        return response
    except ProviderError as error:
        if not error.details.get("partial"):
            usd, tokens = Decimal(0), 0
        raise
    finally:
        await asyncio.shield(
            run.patiently(lambda: ledger.settle_spend(hold, usd=usd, tokens=tokens))
        )
