"""Editing a request's arguments: the form, then before and after, then the answer."""

import json

from asgiref.sync import async_to_sync
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from dashboard.approvals import services
from dashboard.approvals.edits import compare
from dashboard.approvals.shown import ShownRequest
from dashboard.approvals.views.answering import REFUSALS, after_saving, find, status_of
from dashboard.core.jsontext import parse_json
from dashboard.core.pages.schemaforms import SchemaForm
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import HarnessError, ValidationFailed
from harnessweaver.support.schemas import Schema

_ANY_OBJECT: JsonObject = {"type": "object"}


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def edit(request: ActorRequest, approval_id: str) -> HttpResponse:
    item = find(request, approval_id)
    if not item.can_be_edited:
        return redirect("approval", approval_id)
    if request.method != "POST":
        if not item.stored.is_open or services.refusal(request.actor, item.stored):
            return redirect("approval", approval_id)
        return _form_page(request, item, _filled(item, item.arguments))
    if "reviewed" not in request.POST:
        return _review(request, item)

    # The answer carries the very value that the review showed, and not the form's fields again.
    reviewed = parse_json(request.POST["reviewed"])
    if not isinstance(reviewed, dict):
        raise ValidationFailed("The edited arguments must be a JSON object.")
    if request.POST.get("decision") != "edit":
        return _form_page(request, item, _filled(item, reviewed))
    try:
        stored = async_to_sync(services.answer)(
            request.actor, item.id, "edit", edited_args=reviewed, reason=request.POST.get("reason")
        )
    except REFUSALS as refusal:
        form = _filled(item, reviewed)
        form.add_errors(refusal.details.get("errors", ()))
        return _form_page(request, find(request, approval_id), form, refusal)
    return after_saving(request, stored)


def _schema(item: ShownRequest) -> JsonObject:
    return item.stored.input_schema or _ANY_OBJECT


def _filled(item: ShownRequest, arguments: JsonObject) -> SchemaForm:
    return SchemaForm(_schema(item), initial=arguments, prefix="args", label="Arguments")


def _review(request: ActorRequest, item: ShownRequest) -> HttpResponse:
    form = SchemaForm(_schema(item), data=request.POST, prefix="args", label="Arguments")
    form.add_errors(Schema({**_schema(item), **_ANY_OBJECT}).errors(form.value))
    if form.has_errors:
        return _form_page(request, item, form, ValidationFailed("Mend the marked fields."))
    edits = compare(item.arguments, form.value, item.stored.input_schema)
    if not any(field.differs for field in edits):
        problem = ValidationFailed("Nothing was changed. Change a field, or go back to approve.")
        return _form_page(request, item, form, problem)
    context = {"item": item, "edits": edits, "reviewed": json.dumps(form.value)}
    return render(request, "approvals/review.html", context)


def _form_page(
    request: ActorRequest, item: ShownRequest, form: SchemaForm, problem: HarnessError | None = None
) -> HttpResponse:
    context = {"item": item, "form": form, "problem": problem}
    status = status_of(problem) if problem else 200
    return render(request, "approvals/edit.html", context, status=status)
