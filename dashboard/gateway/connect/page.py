"""Connect an agent."""

import re
from importlib.util import find_spec

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.gateway.connect.agent_keys import issue_agent_key
from dashboard.gateway.connect.gateways import describe, gateway_task, gateway_tasks
from dashboard.gateway.connect.snippets import KEY_PLACEHOLDER, KEY_VARIABLE, snippets_for
from dashboard.gateway.story_pages import calls_of
from dashboard.runs.listing import RunFilter, list_runs
from dashboard.runs.tasks import ServedTask
from dashboard.tenancy.access import Action, Actor, allows
from dashboard.tenancy.actors import ActorRequest, display_names, signed_in
from dashboard.tenancy.managed import managed_key
from dashboard.tenancy.models import ApiKey
from dashboard.tenancy.once import note_sent, was_sent
from harnessweaver.contract.base import JsonObject
from harnessweaver.errors import SpecError, ValidationFailed
from harnessweaver.support.extras import install_command
from harnessweaver.support.jsonsafe import clean_text

_CALLS_SHOWN = 5
_ID = re.compile(r"[0-9]{1,18}")
_MADE_ALREADY = (
    "That key was made already, and can't be shown again. "
    "If you didn't copy it, revoke it under API keys in the admin, and make another."
)


@require_safe
@signed_in
def first_gateway(request: ActorRequest) -> HttpResponse:
    if tasks := gateway_tasks(request.actor):
        return redirect("connect-gateway", tasks[0].app, tasks[0].name)
    return render(request, "gateway/connect_none.html")


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def connect(request: ActorRequest, app: str, task: str) -> HttpResponse:
    served = gateway_task(request.actor, app, task)
    if request.method != "POST":
        return _page(request, served, _watched_key(request))
    if was_sent(request):
        messages.warning(request, _MADE_ALREADY)
        return redirect("connect-gateway", app, task)
    name = clean_text(request.POST.get("name", "")).strip()
    try:
        key, secret = issue_agent_key(request.actor, served, name)
    except ValidationFailed as refusal:
        first = next(iter(refusal.details.get("errors", ())), {"message": refusal.message})
        return _page(request, served, status=422, name=name, refusal=first["message"])
    note_sent(request)
    return _page(request, served, key, secret)


def _watched_key(request: ActorRequest) -> ApiKey | None:
    """The live part of the page that showed a key asks about it by its id."""
    key_id = request.GET.get("key", "")
    return managed_key(request.actor, int(key_id)) if _ID.fullmatch(key_id) else None


def _page(
    request: ActorRequest,
    served: ServedTask,
    key: ApiKey | None = None,
    secret: str | None = None,
    *,
    status: int = 200,
    **more: object,
) -> HttpResponse:
    actor = request.actor
    site = settings.HARNESSWEAVER_URL or request.build_absolute_uri("/").rstrip("/")
    context = {
        "served": served,
        "tasks": gateway_tasks(actor),
        "key": key,
        "secret": secret,
        "export": f"export {KEY_VARIABLE}={secret or KEY_PLACEHOLDER}",
        "name": f"{served.name}-agent",
        "calls": _latest_calls(actor, served, key),
        "may_view": allows(actor, Action.VIEW, served.name),
        # The door says this too, but a desktop client seldom shows what a server refuses with.
        "mcp_install": None if find_spec("mcp") else install_command("mcp"),
    }
    try:
        gateway = describe(actor, served, site)
    except SpecError as error:
        context["problem"] = error.message if actor.is_admin else "An administrator can see why."
    else:
        context |= {"gateway": gateway, "snippets": snippets_for(gateway, secret)}
    return render(request, "gateway/connect.html", context | more, status=status)


def _latest_calls(actor: Actor, served: ServedTask, key: ApiKey | None) -> list[JsonObject]:
    """With a key, only its principal's calls since it was made."""
    wanted = RunFilter(
        app=served.app,
        task=served.name,
        gateway=True,
        principal=key.principal.name if key else None,
        since=key.created_at if key else None,
    )
    runs = list_runs(actor, wanted, limit=_CALLS_SHOWN, with_results=True).runs
    names = display_names(actor.tenant, (run.principal for run in runs))
    return [call | {"caller": names[call["run"].principal]} for call in calls_of(actor, runs)]
