"""The list of runs, its export, and the queue of escalations."""

from collections.abc import Collection
from typing import Literal

from asgiref.sync import async_to_sync
from django.db.models import prefetch_related_objects
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from dashboard.core.pages.figures import duration
from dashboard.core.pages.templatetags.pages import when
from dashboard.core.pages.text import inert, label
from dashboard.runs import services
from dashboard.runs.effects import Effect, read_effects
from dashboard.runs.export import runs_as_csv
from dashboard.runs.listing import RunFilter, list_runs
from dashboard.runs.models import Run
from dashboard.runs.previews import preview_of
from dashboard.runs.reading import results_of, unserved_apps
from dashboard.runs.sight import sight_of, withheld_among
from dashboard.runs.tasks import serves_gateway
from dashboard.runs.templatetags.runs import run_cost, run_status
from dashboard.runs.timeline.effect_words import in_brief
from dashboard.runs.timeline.story import story_of, time_taken
from dashboard.runs.views.filters import filter_form, filter_in
from dashboard.store.queue import RESTORED
from dashboard.tenancy.access import Action, allows
from dashboard.tenancy.actors import ActorRequest, display_names, signed_in
from harnessweaver import RunStatus
from harnessweaver.contract.threads import THREAD_HOLD

_ESCALATIONS_A_PAGE = 25


@require_safe
@signed_in
def run_list(request: ActorRequest) -> HttpResponse:
    wanted = filter_in(request)
    page = list_runs(request.actor, _listed(wanted), request.GET.get("cursor"))
    names = display_names(request.actor.tenant, (run.principal for run in page.runs))
    unserved = unserved_apps(page.runs)
    withheld = withheld_among(request.actor, [run.pk for run in page.runs])
    _load_what_they_wait_for(
        [run for run in page.runs if run.status == RunStatus.AWAITING_APPROVAL]
    )
    effects = read_effects(request.actor, page.runs)
    rows = [
        _row(run, names[run.principal], unserved, withheld, effects[run.pk]) for run in page.runs
    ]
    context = {"page": page, "rows": rows, "wanted": wanted, "is_filtered": wanted != RunFilter()}
    context["has_gateway"] = serves_gateway()
    if "X-Live" not in request.headers:
        context |= filter_form(request, wanted)
    return render(request, "runs/list.html", context)


def _load_what_they_wait_for(runs: list[Run]) -> None:
    """For their badges, in two queries rather than two for each."""
    prefetch_related_objects(runs, "requests")
    results = dict(Run.objects.filter(pk__in=[run.pk for run in runs]).values_list("pk", "result"))
    for run in runs:
        run.result = results.get(run.pk, "")


def _listed(wanted: RunFilter) -> RunFilter:
    """Gateway calls would drown the other runs, so they are left out until a filter is set."""
    return RunFilter(gateway=False) if wanted == RunFilter() and serves_gateway() else wanted


def _row(
    run: Run,
    starter: str,
    unserved: Collection[str],
    withheld: Collection[str],
    effects: list[Effect],
) -> dict[str, object]:
    """Formatted in Python, which takes a fraction of the time that a template's filters do."""
    preview = "" if run.pk in withheld else preview_of(run.input_start)
    remark = _remark(run, unserved)
    tone, did = in_brief(effects) or ("", "")
    return {
        "did": did and inert(did),
        "did_tone": tone,
        "id": run.pk,
        "short_id": run.pk[:16],
        "url": reverse("run", args=[run.pk]),
        "task": inert(label(run.task or "Inline session")),
        "preview": preview and inert(preview),
        "is_child": bool(run.parent_run_id),
        "status": run_status(run),
        "remark": remark and inert(remark),
        "starter": inert(starter),
        "started": when(run.created_at, "relative"),
        "took": duration(time_taken(run)),
        "tokens": f"{run.total_tokens:,}",
        "cost": run_cost(run),
        "counts_children": bool(run.children_cost_usd),
    }


def _remark(run: Run, unserved: Collection[str]) -> str:
    if run.hold == THREAD_HOLD:
        return "Behind an earlier turn"
    if run.hold:
        return "For review after a restore" if run.hold == RESTORED else "Paused"
    if run.status == RunStatus.PENDING and run.app in unserved:
        return f"Waits for app {run.app}"
    return label(run.cause) if run.cause and run.cause != run.status else ""


@require_safe
@signed_in
def export(request: ActorRequest) -> StreamingHttpResponse:
    return async_to_sync(runs_as_csv)(request.actor, _listed(filter_in(request)))


@require_safe
@signed_in
def escalations(request: ActorRequest) -> HttpResponse:
    actor = request.actor
    state: Literal["open", "closed"] = filter_in(request).escalation or "open"
    cursor = request.GET.get("cursor")
    page = list_runs(
        actor, RunFilter(escalation=state), cursor, _ESCALATIONS_A_PAGE, with_results=True
    )
    people = (person for run in page.runs for person in (run.principal, run.closed_by))
    names = display_names(actor.tenant, people)
    sight = sight_of(actor, page.runs)
    results = list(map(sight.result, page.runs, results_of(page.runs)))
    effects = read_effects(actor.viewing_what_they_approve(), page.runs)
    entries = [
        {
            "run": run,
            "sentence": story_of(
                run, result, waits_for_app=False, effects=effects[run.pk]
            ).sentence,
            "input": sight.input(run, to_answer=allows(actor, Action.APPROVE, run.task or None)),
            "is_withheld": run.pk in sight.withheld,
            "to": result.error and result.error.details.get("to"),
            "starter": names[run.principal],
            "closer": names[run.closed_by],
            "may_view": allows(actor, Action.VIEW, run.task or None, started_by=run.principal),
            "may_close": "close" in services.actions_for(actor, run),
        }
        for run, result in zip(page.runs, results, strict=True)
    ]
    context = {
        "page": page,
        "entries": entries,
        "is_open": state == "open",
        "max_note": services.MAX_NOTE,
    }
    return render(request, "runs/escalations.html", context)
