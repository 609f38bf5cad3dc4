"""A tenant's spend, for its administrators."""

from dataclasses import dataclass

from django.utils import timezone

from dashboard.governance.models import Period, SpendLimit, SpendTotal
from dashboard.governance.refusals import with_refusals
from dashboard.governance.unmetered import totals_with_runs
from dashboard.governance.usage import Usage, current_totals, read_usage, utc_day
from dashboard.tenancy.access import Action, Actor, require

_MOST_SPENDERS = 20


@dataclass(frozen=True, slots=True)
class SpendReport:
    has_limits: bool
    today: SpendTotal
    this_month: SpendTotal
    # Those that refuse calls first, and then the nearest to their limit.
    usages: list[Usage]
    # Those who spent most this month.
    spenders: list[SpendTotal]


def spend_report(actor: Actor) -> SpendReport:
    require(actor, Action.MANAGE, None)
    tenant, now = actor.tenant, timezone.now()
    has_limits = SpendLimit.objects.filter(tenant__slug=tenant).exists()
    totals = list((current_totals if has_limits else totals_with_runs)(tenant, utc_day(now)))
    whole = {total.period: total for total in totals if total.principal is None}
    spenders = [t for t in totals if t.principal is not None and t.period == Period.MONTH]
    return SpendReport(
        has_limits=has_limits,
        today=whole.get(Period.DAY, SpendTotal()),
        this_month=whole.get(Period.MONTH, SpendTotal()),
        usages=with_refusals(read_usage(tenant, now), now),
        spenders=sorted(spenders, key=lambda t: (-t.usd, -t.tokens))[:_MOST_SPENDERS],
    )
