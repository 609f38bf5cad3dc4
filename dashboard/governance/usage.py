"""How much of a limit has been taken."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Literal

from django.db.models import Q, QuerySet

from dashboard.governance.models import Charge, Period, SpendLimit, SpendRefusal, SpendTotal
from harnessweaver.support.money import format_amount

WARNING_SHARE = Decimal("0.8")


@dataclass(frozen=True, slots=True)
class Usage:
    """Settled spend and open holds under one limit. `principal` is None for the whole tenant."""

    limit: SpendLimit
    principal: str | None
    usd: Decimal
    tokens: int
    # Only `with_refusals` fills this in.
    refusal: SpendRefusal | None = None

    def lacks_room(
        self, usd: Decimal | None, tokens: int
    ) -> Literal["max_usd", "max_tokens"] | None:
        """The amount that has no room for a call's worst case. An unknown price never fits."""
        max_usd, max_tokens = self.limit.max_usd, self.limit.max_tokens
        if max_usd is not None and (usd is None or self.usd + usd > max_usd):
            return "max_usd"
        if max_tokens is not None and self.tokens + tokens > max_tokens:
            return "max_tokens"
        return None

    @property
    def is_refusing(self) -> bool:
        """Whether the latest call that it refused would be refused again now."""
        return bool(self.refusal and self.lacks_room(self.refusal.usd, self.refusal.tokens))

    @property
    def why_refusing(self) -> str | None:
        if self.refusal is None or not self.is_refusing:
            return None
        usd, tokens, limit = self.refusal.usd, self.refusal.tokens, self.limit
        if self.lacks_room(usd, tokens) == "max_tokens":
            wanted, left = (
                f"{tokens:,} tokens",
                f"{max((limit.max_tokens or 0) - self.tokens, 0):,}",
            )
        elif usd is None:
            return (
                f"The model {self.refusal.model or 'in use'} has no known price, and the limit is "
                "in dollars. Set a price under models.prices in the spec."
            )
        else:
            wanted, left = dollars(usd), dollars(max((limit.max_usd or 0) - self.usd, Decimal(0)))
        return (
            f"The latest had to reserve its worst case, {wanted}, with {left} left. Raise the "
            "limit, or lower the call's max_tokens or models.default_max_tokens."
        )

    @property
    def share(self) -> Decimal:
        """Of the dollars or the tokens, whichever is nearer its limit."""
        pairs = ((self.usd, self.limit.max_usd), (self.tokens, self.limit.max_tokens))
        return max(
            Decimal(used) / most if most else Decimal(1) for used, most in pairs if most is not None
        )

    @property
    def percent(self) -> int:
        return int(self.share * 100)

    @property
    def is_near(self) -> bool:
        return self.share >= WARNING_SHARE

    @property
    def title(self) -> str:
        subject = "the tenant" if self.principal is None else self.principal
        return f"{self.limit.get_period_display().lower()} limit for {subject}"


def read_usage(tenant: str, now: datetime, *, principal: str | None = None) -> list[Usage]:
    """Under every limit of the tenant, or only under those that bind one principal."""
    limits = SpendLimit.objects.filter(tenant__slug=tenant).select_related("principal")
    totals = current_totals(tenant, utc_day(now))
    if principal is not None:
        limits = limits.filter(Q(principal=None) | Q(principal__name=principal))
        totals = totals.filter(Q(principal=None) | Q(principal=principal))
    if not limits:
        return []
    holds = Charge.objects.filter(tenant=tenant, held_until__gt=now)
    # A limit on each principal has as many subjects as there are rows.
    totals_of = defaultdict[str | None, list[SpendTotal]](list)
    for total in totals:
        totals_of[total.principal].append(total)
    return [
        _usage(limit, subject, totals_of[subject], holds, utc_day(now))
        for limit in limits
        for subject in _subjects(limit, principal, totals, holds, utc_day(now))
    ]


def current_totals(tenant: str, day: date) -> QuerySet[SpendTotal]:
    periods = Q(pk__in=[])
    for period in Period:
        periods |= Q(period=period, start=period.start(day))
    return SpendTotal.objects.filter(periods, tenant=tenant)


def utc_day(moment: datetime) -> date:
    return moment.astimezone(UTC).date()


def dollars(amount: Decimal) -> str:
    """With cents, and with as many more digits as the amount has."""
    return format_amount(amount, "USD")


def _subjects(
    limit: SpendLimit,
    principal: str | None,
    totals: Iterable[SpendTotal],
    holds: Iterable[Charge],
    day: date,
) -> Sequence[str | None]:
    if limit.scope != SpendLimit.Scope.EACH:
        return [limit.principal.name if limit.principal else None]
    if principal is not None:
        return [principal]
    spenders = {total.principal for total in totals if total.period == limit.period}
    refused = SpendRefusal.objects.filter(limit=limit, start=Period(limit.period).start(day))
    spenders.update(refused.values_list("principal", flat=True))
    return sorted(filter(None, spenders | {hold.principal for hold in holds}))


def _usage(
    limit: SpendLimit,
    subject: str | None,
    totals: Iterable[SpendTotal],
    holds: Iterable[Charge],
    day: date,
) -> Usage:
    period = Period(limit.period)
    rows: list[SpendTotal | Charge] = [total for total in totals if total.period == period]
    rows += [
        hold
        for hold in holds
        if subject in (None, hold.principal) and period.start(hold.day) == period.start(day)
    ]
    usd = sum((row.usd for row in rows), Decimal(0))
    return Usage(limit, subject, usd, sum(row.tokens for row in rows))
