"""The buttons of a run. Each leads back to where it was pressed."""

from collections.abc import Iterator
from contextlib import contextmanager

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboard.core.errors import WrongState
from dashboard.runs import services
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.errors import ValidationFailed


@contextmanager
def _telling_refusals(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except (WrongState, ValidationFailed) as error:
        note = request.POST.get("note", "").strip()[: services.MAX_NOTE]
        messages.warning(
            request, f"{error.message} You had written: {note}" if note else error.message
        )


@require_POST
@signed_in
def cancel(request: ActorRequest, run_id: str) -> HttpResponse:
    with _telling_refusals(request):
        async_to_sync(services.cancel)(request.actor, run_id)
    return redirect("run", run_id)


@require_POST
@signed_in
def retry(request: ActorRequest, run_id: str) -> HttpResponse:
    with _telling_refusals(request):
        services.retry(request.actor, run_id)
    return redirect("run", run_id)


@require_POST
@signed_in
def release(request: ActorRequest, run_id: str) -> HttpResponse:
    with _telling_refusals(request):
        services.release(request.actor, run_id)
    return redirect("run", run_id)


@require_POST
@signed_in
def close(request: ActorRequest, run_id: str) -> HttpResponse:
    with _telling_refusals(request):
        services.close_escalation(request.actor, run_id, request.POST.get("note", ""))
        messages.success(request, "The escalation is closed.")
    return redirect("escalations") if "from_queue" in request.POST else redirect("run", run_id)
