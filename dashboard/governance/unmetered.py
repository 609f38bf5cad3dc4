"""What a tenant spent without a limit. Such calls skip the ledger, so this adds up the runs."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

from django.db.models import Sum

from dashboard.governance.models import Period, SpendTotal
from dashboard.governance.usage import current_totals
from dashboard.runs.models import OWN_COST, OWN_TOKENS, Run

# Finer than any price, and coarser than the error of adding floats.
_DIGITS = 9


def totals_with_runs(tenant: str, day: date) -> list[SpendTotal]:
    """The ledger's totals, raised to what the periods' runs cost where that is more. Unsaved.

    The two overlap wherever there was a limit earlier in the period, so they aren't added up.
    """
    totals = {(total.principal, total.period): total for total in current_totals(tenant, day)}
    for period in Period:
        start = period.start(day)
        for principal, (usd, tokens) in _cost_of_runs(tenant, start).items():
            total = totals.setdefault(
                (principal, period),
                SpendTotal(tenant=tenant, principal=principal, period=period, start=start),
            )
            total.usd, total.tokens = max(total.usd, usd), max(total.tokens, tokens)
    return list(totals.values())


def _cost_of_runs(tenant: str, start: date) -> dict[str | None, tuple[Decimal, int]]:
    """By principal, and under None in all."""
    since = datetime.combine(start, time(), UTC)
    runs = Run.objects.filter(tenant=tenant, created_at__gte=since)
    sums = runs.values_list("principal").annotate(
        usd=Sum(OWN_COST, default=0.0), tokens=Sum(OWN_TOKENS)
    )
    costs: dict[str | None, tuple[Decimal, int]] = {
        principal: (Decimal(str(round(usd, _DIGITS))), int(tokens))
        for principal, usd, tokens in sums
        if usd or tokens
    }
    whole = sum((usd for usd, _ in costs.values()), Decimal(0))
    return costs | {None: (whole, sum(tokens for _, tokens in costs.values()))}
