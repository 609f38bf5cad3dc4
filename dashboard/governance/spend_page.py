from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard.governance.models import Period, SpendLimit
from dashboard.governance.usage import current_totals, read_usage, utc_day
from dashboard.tenancy.access import Action, require
from dashboard.tenancy.actors import ActorRequest, signed_in

_MOST_SPENDERS = 20


@signed_in
@require_safe
def spend(request: ActorRequest) -> HttpResponse:
    require(request.actor, Action.MANAGE, None)
    tenant, now = request.actor.tenant, timezone.now()
    totals = current_totals(tenant, utc_day(now))
    whole = {total.period: total for total in totals if total.principal is None}
    spenders = [t for t in totals if t.principal is not None and t.period == Period.MONTH]
    context = {
        "has_limits": SpendLimit.objects.filter(tenant__slug=tenant).exists(),
        "usages": sorted(read_usage(tenant, now), key=lambda usage: -usage.share),
        "periods": [("Today", whole.get(Period.DAY)), ("This month", whole.get(Period.MONTH))],
        "spenders": sorted(spenders, key=lambda t: (-t.usd, -t.tokens))[:_MOST_SPENDERS],
    }
    return render(request, "governance/spend.html", context)
