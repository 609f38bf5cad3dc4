from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from dashboard.governance.pauses import lift, pause, switches
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.governance import PAUSED_TENANT


@signed_in
def pauses(request: ActorRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "governance/pauses.html", {"switches": switches(request.actor)})
    key = request.POST.get("key", "").strip()
    subject = "The whole tenant" if key == PAUSED_TENANT else f"The {key.replace(':', ' ', 1)}"
    if request.POST.get("lift"):
        lift(request.actor, key)
        messages.success(request, f"{subject} is running again.")
    else:
        pause(request.actor, key, request.POST.get("reason", "").strip())
        messages.success(request, f"{subject} is paused.")
    return redirect("pauses")
