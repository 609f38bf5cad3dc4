"""The What if tab of a profile."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from dashboard.core.errors import WrongState
from dashboard.evals import trials
from dashboard.evals.recordings import find_tried_run
from dashboard.evals.summary import TrialView, TriedRunView, summarize
from dashboard.evals.views.replay import compared
from dashboard.evals.wording import LOOKS
from dashboard.governance.profile_pages import DraftForm, about
from dashboard.governance.profiles import editable_profile, save_draft
from dashboard.runs.models import Run
from dashboard.runs.previews import INPUT_START, preview_of
from dashboard.runs.sight import withheld_among
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.errors import ValidationFailed

_PAGE_SIZE = 20
_MOST_REASONS = 12
_ORDER = {verdict: place for place, verdict in enumerate(LOOKS)}


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def what_if(request: ActorRequest, name: str) -> HttpResponse:
    if request.method == "POST":
        return _start(request, name)
    actor = request.actor
    context = about(request, editable_profile(actor, name)) | {"most_runs": trials.MOST_RUNS}
    if trial := trials.latest_trial(actor, name):
        summary = summarize(actor, trial)
        context |= {"trial": summary, "looks": LOOKS}
        if summary.state != trial.State.RUNNING:
            context |= _findings(summary) | _listed(request, summary)
    return render(request, "evals/whatif.html", context)


def _start(request: ActorRequest, name: str) -> HttpResponse:
    if "text" in request.POST and not _saved(request, name):
        # The editor says why, and keeps the text.
        return redirect("profile", name, preserve_request=True)
    try:
        trials.start_trial(request.actor, name)
    except ValidationFailed as error:
        # The editor shows each problem at its line.
        messages.warning(request, error.message)
        return redirect("profile", name)
    except WrongState as error:
        messages.warning(request, error.message)
    return redirect("what-if", name)


def _saved(request: ActorRequest, name: str) -> bool:
    form = DraftForm(request.POST)
    if form.is_valid():
        with suppress(ValidationFailed):
            save_draft(request.actor, name, **form.cleaned_data)
            return True
    return False


def _differing(trial: TrialView) -> list[TriedRunView]:
    found = [(_ORDER[run.verdict], run) for run in trial.runs if run.verdict and run.why]
    return [run for _, run in sorted(found, key=lambda pair: pair[0])]


def _findings(trial: TrialView) -> dict[str, Any]:
    differing = _differing(trial)
    reasons = Counter((run.verdict, run.why) for run in differing)
    commonest = {reason for reason, _ in reasons.most_common(_MOST_REASONS)}
    at_line = Counter(run.line for run in differing)
    verdict_at = {run.line: run.verdict for run in reversed(differing)}
    return {
        "reasons": [(*reason, count) for reason, count in reasons.items() if reason in commonest],
        "other_reasons": len(reasons) - len(commonest),
        "lines": [
            {"text": text, "runs": at_line[number], "verdict": verdict_at.get(number)}
            for number, text in enumerate(trial.draft.rstrip("\n").split("\n"), 1)
        ],
        "drifted": sum(run.drifted and run.verdict != "already" for run in differing),
    }


def _listed(request: ActorRequest, trial: TrialView) -> dict[str, Any]:
    verdict, why = request.GET.get("verdict"), request.GET.get("why")
    runs = [run for run in trial.runs if run.verdict == verdict] if verdict else _differing(trial)
    runs = [run for run in runs if not why or run.why == why]
    page = Paginator(runs, _PAGE_SIZE).get_page(request.GET.get("page"))
    previews = _previews(request.actor, list(page))
    return {
        "page": page,
        "rows": [(run, previews.get(run.run_id)) for run in page],
        "chosen": verdict if verdict in LOOKS else None,
    }


def _previews(actor: Actor, runs: Sequence[TriedRunView]) -> dict[str, str]:
    """Another tenant's content is read only inside that tenant, where the visit is audited."""
    ids = {run.run_id for run in runs if run.tenant == actor.tenant}
    ours = Run.objects.filter(pk__in=ids - withheld_among(actor, ids))
    return {run_id: preview_of(start) for run_id, start in ours.values_list("pk", INPUT_START)}


@require_POST
@signed_in
def stop(request: ActorRequest, name: str) -> HttpResponse:
    trials.stop_trial(request.actor, name)
    return redirect("what-if", name)


@require_safe
@signed_in
def tried_run(request: ActorRequest, name: str, run_id: str) -> HttpResponse:
    run, draft = find_tried_run(request.actor, name, run_id)
    context = compared(request.actor, run, draft)
    trial = summarize(request.actor, trials.find_trial(request.actor, name))
    order = [each.run_id for each in _differing(trial)]
    if run_id in order:
        at = order.index(run_id)
        context |= {
            "place": at + 1,
            "places": len(order),
            "before": order[at - 1] if at else None,
            "after": next(iter(order[at + 1 :]), None),
        }
    context |= {"profile": draft.profile, "trial": trial}
    return render(request, "evals/tried_run.html", context)
