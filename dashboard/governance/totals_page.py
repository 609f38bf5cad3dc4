from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.governance.totals import MOST_RANKED, total_reports
from dashboard.runs.models import Run
from dashboard.tenancy.access import Action, visible
from dashboard.tenancy.actors import ActorRequest, signed_in


@signed_in
@require_safe
def totals(request: ActorRequest) -> HttpResponse:
    search = request.GET.get("q", "")
    reports = total_reports(request.actor, search)
    latest = Run.objects.filter(pk__in=[u.latest_run_id for each in reports for u in each.uses])
    linked = set(visible(request.actor, Action.VIEW, latest).values_list("pk", flat=True))
    context = {"reports": reports, "search": search, "linked": linked, "most_ranked": MOST_RANKED}
    return render(request, "governance/totals.html", context)
