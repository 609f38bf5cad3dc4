"""The model calls that a limit has refused. It may refuse them all long before it is used up."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from dashboard.governance.models import Period, SpendRefusal
from dashboard.governance.usage import Usage, utc_day
from harnessweaver.contract.governance import SpendHold


def count_refusal(usage: Usage, hold: SpendHold) -> None:
    """The caller holds the lock on the tenant's ledger."""
    start = Period(usage.limit.period).start(utc_day(hold.at))
    which = {"limit": usage.limit, "principal": usage.principal, "start": start}
    refusal = SpendRefusal.objects.filter(**which).first() or SpendRefusal(**which)
    refusal.calls += 1
    refusal.at, refusal.model = hold.at, hold.model or ""
    refusal.usd, refusal.tokens = hold.usd, hold.tokens
    refusal.save()


def with_refusals(usages: Sequence[Usage], now: datetime) -> list[Usage]:
    """Those that refuse calls come first, and then those nearest to their limit."""
    if not usages:
        return []
    day = utc_day(now)
    rows = SpendRefusal.objects.filter(
        limit__in={usage.limit.pk for usage in usages},
        start__in={period.start(day) for period in Period},
    )
    found = {(row.limit_id, row.principal, row.start): row for row in rows}
    told = []
    for usage in usages:
        key = (usage.limit.pk, usage.principal, Period(usage.limit.period).start(day))
        told.append(replace(usage, refusal=found.get(key)))
    return sorted(told, key=lambda usage: (not usage.is_refusing, -usage.share))
