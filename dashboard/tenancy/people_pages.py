"""What a principal may do, and the steps on people and keys that a plain form doesn't cover."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from dashboard.jobs.served import runtimes
from dashboard.tenancy.access import Action, Actor, why_allowed
from dashboard.tenancy.actors import ActorRequest, actor_for_principal, actor_for_user, signed_in
from dashboard.tenancy.erasure import erase
from dashboard.tenancy.invitations import INVITATION_LIFETIME, invite
from dashboard.tenancy.keys import revoke_key
from dashboard.tenancy.managed import managed_key, managed_principal
from dashboard.tenancy.models import Principal
from harnessweaver.contract.errors import ValidationFailed


@signed_in
@require_safe
def own_access(request: ActorRequest) -> HttpResponse:
    return _access_page(request, request.actor, None)


@signed_in
@require_safe
def access(request: ActorRequest, pk: int) -> HttpResponse:
    principal = managed_principal(request.actor, pk)
    subject = actor_for_user(principal.user, request.actor.tenant) if principal.user else None
    if subject is None or subject.id != principal.name:
        subject = actor_for_principal(principal)
    return _access_page(request, subject, principal)


@signed_in
@never_cache
@require_POST
def invitation(request: ActorRequest, pk: int) -> HttpResponse:
    secret = invite(request.actor, pk)
    context = {
        "principal": managed_principal(request.actor, pk),
        "secret": request.build_absolute_uri(reverse("join", args=[secret])),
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
        except ValidationFailed as refusal:
            problem = refusal.message
        else:
            messages.success(request, f"Erased. What remains goes by {alias}.")
            return redirect("admin:tenancy_principal_changelist")
    context = {"principal": principal, "problem": problem}
    return render(request, "tenancy/erase.html", context, status=422 if problem else 200)


def _access_page(request: ActorRequest, subject: Actor, row: Principal | None) -> HttpResponse:
    disabled = row is not None and not (row.is_active and (not row.user or row.user.is_active))
    served = sorted({task for runtime in runtimes().values() for task in runtime.spec.tasks})
    asked = request.GET.get("task", "").strip()[:200]
    tasks = [
        (task, [None if disabled else why_allowed(subject, action, task) for action in Action])
        for task in ([asked] if asked else served)
    ]
    context = {
        "shell": "admin/page.html" if row else "base.html",
        "subject": subject,
        "row": row,
        "disabled": disabled,
        "actions": list(Action),
        "asked": asked,
        "tasks": tasks,
    }
    return render(request, "tenancy/access.html", context)
