"""The lists: what waits for me, everything open, and the history."""

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.approvals import services
from dashboard.approvals.shown import show
from dashboard.approvals.staffing import understaffed
from dashboard.tenancy.access import Action, allows_any
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.requests import RequestStatus

ROWS = 25
_STATUS_OF_TAB = {
    "mine": RequestStatus.PENDING,
    "open": RequestStatus.PENDING,
    "history": services.CLOSED,
}


@require_safe
@signed_in
def inbox(request: ActorRequest) -> HttpResponse:
    actor, tab = request.actor, request.GET.get("show", "mine")
    if tab not in _STATUS_OF_TAB:
        raise Http404
    page = services.list_requests(
        actor,
        status=_STATUS_OF_TAB[tab],
        mine=tab == "mine",
        after=request.GET.get("after"),
        limit=ROWS,
    )
    context = {
        "tab": tab,
        "items": show(actor, page.items),
        "next": page.next,
        "understaffed": understaffed(actor) if tab != "history" else [],
        "is_approver": allows_any(actor, Action.APPROVE),
    }
    if tab == "mine" and not page.items:
        others = services.readable(actor).filter(status=RequestStatus.PENDING)
        context["waits_for_others"] = others.exists()
    return render(request, "approvals/inbox.html", context)
