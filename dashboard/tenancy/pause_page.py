from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render

from dashboard.jobs.served import runtimes
from dashboard.runs.models import Run
from dashboard.tenancy.access import Action, Actor, allows, allows_any, require
from dashboard.tenancy.actors import ActorRequest, signed_in
from dashboard.tenancy.models import Pause
from dashboard.tenancy.pauses import lift, pause, task_of
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.contract.governance import PAUSED_TENANT, paused_task, paused_tool


class SwitchForm(forms.Form):
    key = forms.RegexField(r"\A(tenant|(task|tool):\S+)\Z", max_length=255)
    reason = forms.CharField(max_length=200, required=False)
    lift = forms.BooleanField(required=False)


@dataclass(frozen=True, slots=True)
class Switch:
    key: str
    pause: Pause | None
    held_runs: int

    @property
    def kind(self) -> str:
        return self.key.partition(":")[0]

    @property
    def name(self) -> str:
        return self.key.partition(":")[2]


@signed_in
def pauses(request: ActorRequest) -> HttpResponse:
    actor = request.actor
    if not allows_any(actor, Action.MANAGE):
        require(actor, Action.MANAGE, None)
    if request.method != "POST":
        return render(request, "tenancy/pauses.html", {"switches": _switches(actor)})
    form = SwitchForm(request.POST)
    if not form.is_valid():
        raise ValidationFailed(
            "A switch is tenant, task:NAME or tool:NAME, and a reason has at most 200 characters."
        )
    key = form.cleaned_data["key"]
    subject = "The whole tenant" if key == PAUSED_TENANT else f"The {key.replace(':', ' ', 1)}"
    if form.cleaned_data["lift"]:
        lift(actor, key)
        messages.success(request, f"{subject} is running again.")
    else:
        pause(actor, key, form.cleaned_data["reason"])
        messages.success(request, f"{subject} is paused.")
    return redirect("pauses")


def _switches(actor: Actor) -> list[Switch]:
    paused = {row.key: row for row in Pause.objects.filter(tenant__slug=actor.tenant)}
    held = Run.objects.filter(tenant=actor.tenant, hold__in=paused)
    counts = dict(held.values_list("hold").annotate(Count("pk")))
    keys = set(paused)
    for runtime in runtimes().values():
        keys.update(map(paused_task, runtime.spec.tasks))
        keys.update(
            paused_tool(name)
            for name, manifest in runtime.spec.manifests.items()
            if not manifest.spec.tenants or actor.tenant in manifest.spec.tenants
        )
    return [
        Switch(key, paused.get(key), counts.get(key, 0))
        for key in [PAUSED_TENANT, *sorted(keys - {PAUSED_TENANT})]
        if allows(actor, Action.MANAGE, task_of(key))
    ]
