"""One request: reading it, and answering it as it stands."""

from typing import Any, cast, get_args

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods

from dashboard.approvals import services
from dashboard.approvals.chain import would_count_for
from dashboard.approvals.earlier import earlier_calls
from dashboard.approvals.leadup import lead_up
from dashboard.approvals.models import Request
from dashboard.approvals.questions import answer_form
from dashboard.approvals.shown import ShownRequest, show, show_in_full
from dashboard.approvals.sight import is_asked
from dashboard.approvals.staffing import Staff
from dashboard.core.jsontext import parse_json
from dashboard.core.pages.schemaforms import SchemaForm
from dashboard.runs.effects import read_effects
from dashboard.runs.sight import sight_of
from dashboard.store import shared_store
from dashboard.tenancy.access import Action, allows
from dashboard.tenancy.actors import ActorRequest, signed_in
from dashboard.tenancy.other_tenants import offering_switch
from harnessweaver.contract.approvals import Answer
from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import (
    AlreadyAnswered,
    HarnessError,
    PolicyDenied,
    ValidationFailed,
)
from harnessweaver.contract.requests import RequestStatus, StoredRequest

REFUSALS = (AlreadyAnswered, PolicyDenied, ValidationFailed)
_STATUS_OF_REFUSAL = dict(zip(REFUSALS, (409, 403, 422), strict=True))


def status_of(refusal: HarnessError) -> int:
    return next(status for kind, status in _STATUS_OF_REFUSAL.items() if isinstance(refusal, kind))


def find(request: ActorRequest, approval_id: str) -> ShownRequest:
    return show(request.actor, [services.find_request(request.actor, approval_id)])[0]


def after_saving(request: ActorRequest, stored: StoredRequest) -> HttpResponse:
    more = " The request still needs someone else." if stored.is_open else ""
    messages.success(request, f"Your answer is saved.{more}")
    return redirect("approval", stored.request.approval_id)


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
@offering_switch(Request, services.find_request)
def approval(request: ActorRequest, approval_id: str) -> HttpResponse:
    if request.method != "POST":
        return _page(request, find(request, approval_id))
    try:
        if request.POST.get("decision") == "answer":
            return _answer_question(request, find(request, approval_id))
        return after_saving(request, _answer(request, approval_id))
    except REFUSALS as refusal:
        return _page(request, find(request, approval_id), refusal)


def _answer_question(request: ActorRequest, item: ShownRequest) -> HttpResponse:
    form = answer_form(item.stored.request, request.POST)
    invalid = ValidationFailed("Check the marked fields.")
    if not form.is_valid():
        return _page(request, item, invalid, form)
    try:
        stored = async_to_sync(services.answer)(request.actor, item.id, "answer", result=form.value)
    except ValidationFailed as error:
        form.add_errors(error.details["errors"])
        return _page(request, item, invalid if item.kind.form else error, form)
    back = request.POST.get("next", "")
    if back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None):
        return redirect(back)
    return after_saving(request, stored)


def _answer(request: ActorRequest, approval_id: str) -> StoredRequest:
    decision = request.POST.get("decision")
    if decision == "edit" or decision not in get_args(Answer):
        raise ValidationFailed("Choose one of the answers on this page.")
    return async_to_sync(services.answer)(
        request.actor,
        approval_id,
        cast(Answer, decision),
        reason=request.POST.get("reason"),
        result=_typed_result(request.POST.get("result", "")) if decision == "happened" else None,
    )


def _typed_result(text: str) -> Json:
    """Text stays text, so that a reference like 00417 survives. Objects and lists are JSON."""
    text = text.strip()
    return parse_json(text) if text.startswith(("{", "[")) else text or None


def _page(
    request: ActorRequest,
    item: ShownRequest,
    problem: HarnessError | None = None,
    refused_form: SchemaForm | None = None,
) -> HttpResponse:
    if refused_form is not None:
        refused_form.forget_secrets()
    actor, stored, run = request.actor, item.stored, item.row.run
    effects = read_effects(actor.viewing_what_they_approve(), [run])[run.pk]
    refusal = services.refusal(actor, stored)
    context: dict[str, Any] = {
        "earlier_calls": earlier_calls(stored, effects),
        "effects": effects,
        "item": item,
        "run": run,
        "problem": problem,
        "refused_form": refused_form,
        "refusal": refusal if stored.is_open else None,
        "may_object": "reject" in item.choices and not services.refusal(actor, stored, "reject"),
        "has_voted": any(
            c.vote.approver.id == actor.id for r in item.requirements for c in r.votes
        ),
        "other_choices": {
            answer: choice
            for answer, choice in item.choices.items()
            if refusal and answer != "reject" and not services.refusal(actor, stored, answer)
        },
        "would_count_for": [] if refusal else would_count_for(stored, actor.principal.roles),
        "shortage": Staff(actor.tenant).shortage(stored),
        "earlier_edits": _earlier_edits(item),
        "may_view_run": allows(actor, Action.VIEW, stored.task, started_by=run.principal),
        "next_id": services.next_waiting(actor, item.row),
        "successor_id": _successor(item),
    }
    # The steps before the request never change, so a live refresh leaves them out.
    if "X-Live" not in request.headers:
        events = async_to_sync(shared_store().events_after)(run.pk, 0)
        sight = sight_of(actor, [run])
        context["input"] = sight.input(run, to_answer=is_asked(actor, stored))
        context["lead_up"] = lead_up(sight.events(run, list(events)), item.id)
    status = status_of(problem) if problem else 200
    return render(request, "approvals/request.html", context, status=status)


def _earlier_edits(item: ShownRequest) -> list[ShownRequest]:
    """The edits that led to this request's arguments, latest first."""
    own = item.stored
    if not own.round or own.request.kind != "approval" or item.is_withheld:
        return []
    edited = Request.objects.filter(run=item.row.run_id, status=RequestStatus.EDITED)
    shown = show_in_full(own.tenant, list(edited))
    earlier = (e for e in shown if e.stored.place == own.place and e.stored.round < own.round)
    return sorted(earlier, key=lambda each: -each.stored.round)


def _successor(item: ShownRequest) -> str | None:
    """The request that an edit of this one led to."""
    if not item.edits:
        return None
    later = Request.objects.filter(run=item.row.run_id, requested_at__gte=item.row.requested_at)
    wanted = (item.stored.place, item.stored.round + 1)
    following = (row.stored() for row in later)
    return next((s.request.approval_id for s in following if (s.place, s.round) == wanted), None)
