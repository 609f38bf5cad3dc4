from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.governance import effective
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.errors import SpecError
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.explaining import Setting
from harnessweaver.spec.model import shape
from harnessweaver.support.jsonsafe import as_text


@signed_in
@require_safe
def effective_spec(request: ActorRequest) -> HttpResponse:
    apps = effective.served_apps(request.actor)
    context: dict[str, object] = {"apps": apps}
    if app := request.GET.get("app") or next(iter(apps), None):
        context["app"] = app
        try:
            spec = effective.effective_spec(request.actor, app)
        except SpecError as error:
            context["problem"] = error.message
        else:
            context |= {"spec": spec, "sections": _sections(spec, request.actor)}
    return render(request, "governance/effective.html", context)


def _sections(spec: EffectiveSpec, actor: Actor) -> dict[str, list[tuple[Setting, str | None]]]:
    """Each setting with its value as text, or None where this actor may not see it."""
    sections: dict[str, list[tuple[Setting, str | None]]] = {}
    for setting in spec.settings():
        text = as_text(setting.value) if effective.may_see_value(actor, setting) else None
        sections.setdefault(str(shape.parse_path(setting.path)[0]), []).append((setting, text))
    return sections
