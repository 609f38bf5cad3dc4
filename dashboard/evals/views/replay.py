"""One recorded run: its comparison with a replay, and its test case."""

from typing import Any

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from dashboard.core.errors import WrongState
from dashboard.evals import recordings
from dashboard.evals.downloads import case_file
from dashboard.evals.wording import LOOKS
from dashboard.governance.models import ProfileVersion
from dashboard.runs.listing import find_run
from dashboard.runs.models import Run
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest, display_names, signed_in


@require_safe
@signed_in
def replay(request: ActorRequest, run_id: str) -> HttpResponse:
    run = find_run(request.actor, run_id)
    return render(request, "evals/replay.html", compared(request.actor, run))


def compared(actor: Actor, run: Run, draft: ProfileVersion | None = None) -> dict[str, Any]:
    """The context of evals/comparison.html."""
    is_ours = run.tenant == actor.tenant
    context = {
        "run": run,
        "starter": display_names(run.tenant, [run.principal])[run.principal],
        "is_ours": is_ours,
        "input": run.stored().record.input if is_ours else None,
    }
    try:
        comparison = async_to_sync(recordings.compare)(actor, run, draft)
    except WrongState as error:
        return context | {"obstacle": error.message}
    return context | {"comparison": comparison, "look": LOOKS[comparison.verdict]}


@require_safe
@signed_in
def download_case(request: ActorRequest, run_id: str) -> HttpResponse:
    try:
        return case_file(run_id, async_to_sync(recordings.as_test_case)(request.actor, run_id))
    except WrongState as error:
        messages.warning(request, error.message)
        return redirect("run", run_id)
