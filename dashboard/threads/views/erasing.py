"""The form that erases an end user."""

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from dashboard.tenancy.access import Action, require
from dashboard.tenancy.actors import ActorRequest, signed_in
from dashboard.threads import erasure
from harnessweaver.errors import NotFound, ValidationFailed


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def erase_end_user(request: ActorRequest) -> HttpResponse:
    require(request.actor, Action.MANAGE, None)
    given, problem = request.POST or request.GET, None
    end_user, principal = given.get("end_user", ""), given.get("principal", "")
    if request.method == "POST":
        try:
            gone = async_to_sync(erasure.erase_end_user)(
                request.actor, end_user, given.get("confirmation", ""), principal
            )
        except (NotFound, ValidationFailed) as error:
            problem = error.message
        else:
            counts = f"runs: {gone.runs}, threads: {gone.threads}, memories: {gone.memories}"
            messages.success(request, f"The end user is erased ({counts}).")
            return redirect("end-user-erase")
    context = {"end_user": end_user, "principal": principal, "problem": problem}
    return render(request, "threads/erase.html", context, status=422 if problem else 200)
