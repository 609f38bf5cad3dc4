"""The dashboard's routes, and the shop's ledger."""

from datetime import datetime

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import include, path

from dashboard.demo.company import TENANT
from dashboard.demo.desks import from_shop
from dashboard.demo.history import ORDER_PREFIX
from dashboard.tenancy.access import Action, require
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.errors import NotFound


@signed_in
def ledger(request: ActorRequest) -> HttpResponse:
    if request.actor.tenant != TENANT:
        raise NotFound("The shop belongs to the demo's tenant.")
    require(request.actor, Action.VIEW, "refund")
    refunds = [
        row | {"paid_at": datetime.fromisoformat(row["paid_at"])} for row in from_shop("ledger")()
    ]
    context = {
        "orders": [row for row in from_shop("orders")() if row["order_id"][0] != ORDER_PREFIX],
        "refunds": [row for row in refunds if row["order_id"][0] != ORDER_PREFIX],
        "earlier": [row for row in refunds if row["order_id"][0] == ORDER_PREFIX],
    }
    return render(request, "demo/ledger.html", context)


urlpatterns = [path("ledger/", ledger, name="ledger"), path("", include("dashboard.urls"))]
