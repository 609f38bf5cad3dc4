"""Reserving the worst case of a model call under the daily and monthly limits, and settling it."""

from datetime import datetime, timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Q
from django.db.models.signals import pre_save
from django.dispatch import receiver
from django.utils import timezone

from dashboard.governance.models import Charge, Period, SpendLimit, SpendRefusal, SpendTotal
from dashboard.governance.refusals import count_refusal
from dashboard.governance.unmetered import totals_with_runs
from dashboard.governance.usage import Usage, current_totals, dollars, read_usage, utc_day
from dashboard.tenancy.models import Tenant
from harnessweaver.contract.errors import BudgetExceeded
from harnessweaver.contract.governance import SpendHold

# Longer than a model call lasts. Only a process that died leaves a hold for so long.
HOLD_LIFETIME = timedelta(minutes=15)


def reserve(hold: SpendHold) -> None:
    """Raise BudgetExceeded and reserve nothing unless the hold fits under every limit."""
    # Raised outside the transaction, which has counted the refusal and must commit.
    if (refusal := _reserve_or_refuse(hold)) is not None:
        raise refusal


@transaction.atomic
def _reserve_or_refuse(hold: SpendHold) -> BudgetExceeded | None:
    _lock_ledger(hold.tenant)
    if Charge.objects.filter(pk=hold.hold_id).exists():
        return None
    usages = read_usage(hold.tenant, hold.at, principal=hold.principal)
    if full := [usage for usage in usages if usage.lacks_room(hold.usd, hold.tokens)]:
        for usage in full:
            count_refusal(usage, hold)
        return _why_not(full[0], hold)
    Charge.objects.create(
        hold_id=hold.hold_id,
        tenant=hold.tenant,
        principal=hold.principal,
        run_id=hold.run_id,
        day=utc_day(hold.at),
        usd=hold.usd or Decimal(0),
        tokens=hold.tokens,
        held_until=hold.at + HOLD_LIFETIME,
    )
    return None


@transaction.atomic
def settle(hold: SpendHold, usd: Decimal | None, tokens: int) -> None:
    """Replace a hold, even a lapsed one, with what the call took. Only the first time counts.

    A call whose cost isn't known is charged what was held for it.
    """
    _lock_ledger(hold.tenant)
    cost = (hold.usd or Decimal(0)) if usd is None else usd
    unsettled = Charge.objects.filter(pk=hold.hold_id, held_until__isnull=False)
    if not unsettled.update(usd=cost, tokens=tokens, held_until=None):
        return
    day = utc_day(hold.at)
    rows = current_totals(hold.tenant, day).filter(Q(principal=None) | Q(principal=hold.principal))
    totals = {(total.principal, total.period): total for total in rows}
    for principal in (None, hold.principal):
        for period in Period:
            total = totals.get((principal, period)) or SpendTotal(
                tenant=hold.tenant, principal=principal, period=period, start=period.start(day)
            )
            total.usd += cost
            total.tokens += tokens
            total.save()


@receiver(pre_save, sender=SpendLimit)
@transaction.atomic
def _catch_up(instance: SpendLimit, **kwargs: object) -> None:
    """Before a tenant's first limit, enter what it has spent so far, for the limit to count."""
    tenant = instance.tenant.slug
    _lock_ledger(tenant)
    if not SpendLimit.objects.filter(tenant__slug=tenant).exists():
        for total in totals_with_runs(tenant, utc_day(timezone.now())):
            if total.usd or total.tokens:
                total.save()


def prune_ledger(now: datetime) -> None:
    """Limits need only this month. The one before is kept too, and every month's totals."""
    last_month = Period.MONTH.start(Period.MONTH.start(utc_day(now)) - timedelta(days=1))
    Charge.objects.filter(day__lt=last_month).delete()
    SpendRefusal.objects.filter(start__lt=last_month).delete()
    SpendTotal.objects.filter(period=Period.DAY, start__lt=last_month).delete()


def _lock_ledger(tenant: str) -> None:
    """Lock the tenant's row, because a total's row may not exist yet.

    SQLite ignores this and needs nothing: its transactions begin by taking the write lock.
    """
    list(Tenant.objects.filter(slug=tenant).select_for_update(no_key=True).values("pk"))


def _why_not(usage: Usage, hold: SpendHold) -> BudgetExceeded:
    limit = usage.limit
    if limit.max_usd is None or usage.lacks_room(hold.usd, hold.tokens) == "max_tokens":
        amounts = f"{limit.max_tokens:,} tokens", f"{usage.tokens:,}", f"{hold.tokens:,}"
        return _refusal(usage, "max_tokens", _no_room(usage, *amounts))
    if hold.usd is None:
        return _refusal(
            usage,
            "max_usd",
            f"The {usage.title} is in dollars, and the model {hold.model or 'in use'} has no "
            "known price. Set one under models.prices in the spec.",
        )
    amounts = dollars(limit.max_usd), dollars(usage.usd), dollars(hold.usd)
    return _refusal(usage, "max_usd", _no_room(usage, *amounts))


def _no_room(usage: Usage, most: str, taken: str, wanted: str) -> str:
    return (
        f"The {usage.title} is {most}. {taken} is spent or reserved, and this call may take "
        f"{wanted}. An administrator can raise the limit under Spend limits."
    )


def _refusal(usage: Usage, field: str, message: str) -> BudgetExceeded:
    scope = "tenant" if usage.principal is None else "principal"
    source = f"limits.{scope}.{usage.limit.period}.{field}"
    return BudgetExceeded(message, code=BudgetExceeded.code, source=source)
