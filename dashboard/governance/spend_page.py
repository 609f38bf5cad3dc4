from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.governance.report import spend_report
from dashboard.tenancy.actors import ActorRequest, signed_in


@signed_in
@require_safe
def spend(request: ActorRequest) -> HttpResponse:
    report = spend_report(request.actor)
    periods = [("Today", report.today), ("This month", report.this_month)]
    return render(request, "governance/spend.html", {"report": report, "periods": periods})
