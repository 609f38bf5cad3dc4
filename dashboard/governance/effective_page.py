from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.governance.controls import read_profiles
from dashboard.jobs.served import runtimes
from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.errors import NotFound, SpecError
from harnessweaver.spec import EffectiveSpec, shape
from harnessweaver.spec.explaining import Setting
from harnessweaver.support.jsonsafe import as_text, strings_in

_CONTROLS = ("guardrails", "policy", "validation", "budgets", "tools", "tasks", "metadata")


@signed_in
@require_safe
def effective_spec(request: ActorRequest) -> HttpResponse:
    require(request.actor, Action.MANAGE, None)
    apps = sorted(runtimes())
    context: dict[str, object] = {"apps": apps}
    if app := request.GET.get("app") or next(iter(apps), None):
        if app not in apps:
            raise NotFound("This server doesn't serve that app.")
        context["app"] = app
        try:
            spec = runtimes()[app].spec.with_stored(read_profiles(request.actor.tenant))
        except SpecError as error:
            context["problem"] = error.message
        else:
            context |= {"spec": spec, "sections": _sections(spec, request.actor)}
    return render(request, "governance/effective.html", context)


def _sections(spec: EffectiveSpec, actor: Actor) -> dict[str, list[tuple[Setting, str | None]]]:
    """Each setting with its value as text, or None where this actor may not see it."""
    sections: dict[str, list[tuple[Setting, str | None]]] = {}
    for setting in spec.settings():
        path = shape.parse_path(setting.path)
        # A provider's own text settings may hold addresses, tokens or other tenants' documents.
        is_plain = (
            path[0] in _CONTROLS or shape.field_at(path) or not any(strings_in(setting.value))
        )
        text = as_text(setting.value) if is_plain or actor.is_superuser else None
        sections.setdefault(str(path[0]), []).append((setting, text))
    return sections
