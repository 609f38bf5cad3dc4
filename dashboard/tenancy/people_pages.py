"""What a principal may do, and the steps on people and keys that a plain form doesn't cover."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from dashboard.tenancy.access import TASK_ACTIONS
from dashboard.tenancy.actors import ActorRequest, signed_in
from dashboard.tenancy.administrators import LastAdministrator
from dashboard.tenancy.erasure import erase
from dashboard.tenancy.explanation import explain, explain_principal
from dashboard.tenancy.invitations import INVITATION_LIFETIME, invite, link_to
from dashboard.tenancy.keys import revoke_key
from dashboard.tenancy.managed import managed_key, managed_principal
from dashboard.tenancy.models import Principal
from dashboard.tenancy.once import note_sent, was_sent
from harnessweaver.contract.errors import ValidationFailed


@signed_in
@require_safe
def own_access(request: ActorRequest) -> HttpResponse:
    return _access_page(request, None)


@signed_in
@require_safe
def access(request: ActorRequest, pk: int) -> HttpResponse:
    return _access_page(request, managed_principal(request.actor, pk))


@signed_in
@never_cache
@require_POST
def invitation(request: ActorRequest, pk: int) -> HttpResponse:
    if was_sent(request):
        messages.info(request, "That invitation was made already, and its link is unchanged.")
        return redirect("admin:tenancy_principal_change", pk)
    secret = invite(request.actor, pk)
    note_sent(request)
    context = {
        "principal": managed_principal(request.actor, pk),
        "secret": link_to(secret, request),
        "days": INVITATION_LIFETIME.days,
    }
    return render(request, "tenancy/invitation.html", context)


@signed_in
@require_POST
def revoke(request: ActorRequest, pk: int) -> HttpResponse:
    key = managed_key(request.actor, pk)
    revoke_key(key, by=request.actor.id)
    messages.success(request, f"The key {key} is revoked.")
    return redirect("admin:tenancy_apikey_changelist")


@signed_in
def erasure(request: ActorRequest, pk: int) -> HttpResponse:
    principal = managed_principal(request.actor, pk)
    problem = None
    if request.method == "POST" and request.POST.get("confirmation") != principal.name:
        problem = "What you typed is not the id. Nothing was erased."
    elif request.method == "POST":
        try:
            alias = erase(request.actor, pk)
        except (LastAdministrator, ValidationFailed) as refusal:
            problem = refusal.message
        else:
            messages.success(request, f"Erased. What remains goes by {alias}.")
            return redirect("admin:tenancy_principal_changelist")
    context = {"principal": principal, "problem": problem}
    return render(request, "tenancy/erase.html", context, status=422 if problem else 200)


def _access_page(request: ActorRequest, row: Principal | None) -> HttpResponse:
    asked = request.GET.get("task", "").strip()[:200]
    found = explain_principal(row, asked) if row else explain(request.actor, asked)
    context = {
        "shell": "admin/page.html" if row else "base.html",
        "subject": found.subject,
        "row": row,
        "disabled": found.disabled,
        "actions": TASK_ACTIONS,
        "asked": asked,
        "tasks": [(task, list(reasons.values())) for task, reasons in found.tasks.items()],
    }
    return render(request, "tenancy/access.html", context)
