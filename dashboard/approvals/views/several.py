"""Answering several requests at once, after a page that shows each of them in full."""

from collections import Counter
from typing import cast

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_http_methods

from dashboard.approvals import services
from dashboard.approvals.shown import ShownRequest, show
from dashboard.core.jsontext import is_storable
from dashboard.core.pages.text import exact, inert
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.approvals import Answer


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def several(request: ActorRequest) -> HttpResponse:
    fields = request.POST if request.method == "POST" else request.GET
    ids, decision = list(filter(is_storable, fields.getlist("id"))), fields.get("decision")
    if not 0 < len(ids) <= services.MAX_AT_ONCE or decision not in ("approve", "reject"):
        messages.info(request, f"Select up to {services.MAX_AT_ONCE} requests, then an answer.")
        return redirect("inbox")
    if request.method != "POST":
        return _confirmation(request, ids, cast(Answer, decision))
    outcomes = async_to_sync(services.answer_several)(
        request.actor, ids, cast(Answer, decision), reason=fields.get("reason")
    )
    _report(request, outcomes, "approved" if decision == "approve" else "rejected")
    return redirect("inbox")


def _confirmation(request: ActorRequest, ids: list[str], decision: Answer) -> HttpResponse:
    actor = request.actor
    rows = services.readable(actor).filter(pk__in=ids)
    items = show(actor, sorted(rows, key=lambda row: ids.index(row.pk)))
    judged = [(item, _why_left_out(actor, item, decision)) for item in items]
    context = {
        "decision": decision,
        "items": [item for item, why in judged if why is None],
        "left_out": [(item, why) for item, why in judged if why is not None],
    }
    return render(request, "approvals/several.html", context)


def _why_left_out(actor: Actor, item: ShownRequest, decision: Answer) -> str | None:
    if not item.stored.is_open:
        return f"It is already {item.stored.status}."
    return item.kind.not_in_bulk or services.refusal(actor, item.stored, decision)


def _report(request: ActorRequest, outcomes: list[services.Answered], verb: str) -> None:
    saved = [outcome.stored for outcome in outcomes if outcome.stored]
    if saved:
        still_open = sum(stored.is_open for stored in saved)
        more = f" {still_open} will wait for someone else too." if still_open else ""
        messages.success(request, f"You {verb} {len(saved)} request{pluralize(saved)}.{more}")
    refused = {each.approval_id: each.error.message for each in outcomes if each.error}
    rows = services.readable(request.actor).filter(pk__in=refused)
    for item in show(request.actor, rows):
        link = format_html(
            '<a href="{}">{}</a>', reverse("approval", args=[item.id]), exact(item.sentence)
        )
        said = format_html("Not {}: {}. {}", verb, link, inert(refused.pop(item.id)))
        messages.warning(request, said)
    # These are gone, or were never the reader's to see, so nothing can be said about them.
    for why, count in Counter(refused.values()).items():
        messages.warning(request, f"{count} {pluralize(count, 'was,were')} not {verb}. {why}")
