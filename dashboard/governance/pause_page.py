from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from dashboard.core.errors import WrongState
from dashboard.governance.pauses import lift, pause, served_keys, switches
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.governance import PAUSED_TENANT
from harnessweaver.support.problems import nearest


@signed_in
def pauses(request: ActorRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "governance/pauses.html", {"switches": switches(request.actor)})
    key = request.POST.get("key", "").strip()
    subject = "The whole tenant" if key == PAUSED_TENANT else f"The {key.replace(':', ' ', 1)}"
    if request.POST.get("lift"):
        try:
            lift(request.actor, key, request.POST.get("seen"))
            messages.success(request, f"{subject} is running again.")
        except WrongState as error:
            messages.warning(request, error.message)
    else:
        pause(request.actor, key, request.POST.get("reason", "").strip())
        messages.success(request, f"{subject} is paused.")
        if key not in (served := served_keys(request.actor.tenant)):
            hint = f" Did you mean {meant}?" if (meant := nearest(key.lower(), served)) else ""
            messages.warning(request, f"Nothing that is served here has that name.{hint}")
    return redirect("pauses")
