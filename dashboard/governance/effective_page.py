from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.governance.controls import read_profiles
from dashboard.jobs.served import runtimes
from dashboard.tenancy.access import Action, require
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.errors import NotFound, SpecError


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
            context |= {"spec": spec, "settings": spec.explain()}
    return render(request, "governance/effective.html", context)
