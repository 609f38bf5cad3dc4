"""One request to the provider, within the run's budget and any daily or monthly limits."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from decimal import Decimal
from functools import cached_property
from typing import TypeAlias

from harnessweaver.contract.errors import BudgetExceeded, ProviderError
from harnessweaver.contract.governance import SPEND_LIMITS, SpendHold
from harnessweaver.contract.models import ModelRequest, ModelResponse, Usage
from harnessweaver.engine.calls.charges import Received, charge, charge_cut_short, require_price
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.meter import Use
from harnessweaver.spec.model.pricing import highest_cost

# Room for what a chat template adds around each message, and around the tools.
_TOKENS_PER_MESSAGE = 16
_TOKENS_FOR_TOOLS = 600

# Makes one attempt, and keeps what arrives in its second argument.
Send: TypeAlias = Callable[[ModelRequest, Received], Awaitable[ModelResponse]]


def input_bound(request: ModelRequest) -> int:
    """No tokenizer makes more tokens of a text than it has bytes."""
    sent = request.model_dump_json(
        include={"messages", "tools", "output_schema"}, exclude_defaults=True
    )
    framing = _TOKENS_PER_MESSAGE * len(request.messages)
    return len(sent.encode()) + framing + (_TOKENS_FOR_TOOLS if request.tools else 0)


async def paid_for(
    run: Run,
    request: ModelRequest,
    send: Send,
    *,
    place: str | None,
    may_wait: bool,
) -> ModelResponse:
    """Send the request, charge the run for it, and return the response with its cost."""
    meter, worst_case = run.state.meter, _WorstCase(run, request)
    run.controls.check_budget("model_calls")
    require_price(run, request)
    # Any run of the family may be the one that makes room.
    *_, top = meter.lineage()
    topic = f"budget of {top.run_id}"
    if may_wait and meter.is_crowded(worst_case):
        with run.host.watchers.watch(topic) as changed:
            while meter.is_crowded(worst_case):
                await changed()
                run.state.check_not_halted()
        run.controls.check_budget("model_calls")
    try:
        with meter.under_way("model_calls", worst_case):
            if run.controls.tenant.has_spend_limits:
                return await _within_limits(run, request, send, place)
            return (await _charged(run, request, send, place, Received()))[0]
    finally:
        run.host.watchers.notify(topic)


class _WorstCase:
    """The most that a request can use, worked out when it is first needed."""

    def __init__(self, run: Run, request: ModelRequest) -> None:
        self._run, self._request = run, request

    @cached_property
    def usage(self) -> Usage:
        cap = self._request.max_tokens or self._run.plan.spec.models.output_cap
        return Usage(input_tokens=input_bound(self._request), output_tokens=cap)

    @cached_property
    def usd(self) -> Decimal | None:
        return highest_cost(self._request, self.usage, self._run.plan.spec.models.prices)

    def __call__(self) -> Use:
        # With no price to go by, the provider may yet report any cost.
        usd = Decimal("Infinity") if self.usd is None else self.usd
        return Use(1, 0, self.usage.input_tokens, self.usage.output_tokens, usd)


async def _charged(
    run: Run, request: ModelRequest, send: Send, place: str | None, received: Received
) -> tuple[ModelResponse, Decimal | None]:
    try:
        response = await send(request, received)
    except BaseException as error:
        if received.may_be_billed(error):
            charge_cut_short(run, request, received, place)
        raise
    cost = charge(run, request, response)
    if cost is not None and response.cost_usd is None:
        response = response.model_copy(update={"cost_usd": float(cost)})
    return response, cost


async def _within_limits(
    run: Run, request: ModelRequest, send: Send, place: str | None
) -> ModelResponse:
    ledger, worst = run.host.governed, _WorstCase(run, request)
    assert ledger is not None
    request = request.model_copy(update={"max_tokens": worst.usage.output_tokens})
    hold = SpendHold(
        hold_id=f"hold_{secrets.token_hex(12)}",
        run_id=run.id,
        tenant=run.env.tenant,
        principal=run.env.principal.id,
        model=request.model,
        usd=worst.usd,
        tokens=worst.usage.total_tokens,
        at=run.host.clock.now(),
    )
    try:
        await run.writer.retrying(lambda: ledger.reserve_spend(hold))
    except BudgetExceeded as error:
        raise run.controls.blocked(SPEND_LIMITS, "budget_exceeded", error.message) from None
    # A call that is cut short may still be billed in full, so that is what it counts as.
    usd, tokens, received = hold.usd, hold.tokens, Received()
    try:
        response, cost = await _charged(run, request, send, place, received)
        usd, tokens = hold.usd if cost is None else cost, response.usage.total_tokens
        return response
    except ProviderError as error:
        if not received.may_be_billed(error):
            usd, tokens = Decimal(0), 0
        raise
    finally:
        await asyncio.shield(
            run.writer.retrying(lambda: ledger.settle_spend(hold, usd=usd, tokens=tokens))
        )
