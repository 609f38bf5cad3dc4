"""One run: its page, its steps and its download."""

from collections.abc import Callable
from functools import cache, partial

from asgiref.sync import async_to_sync
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from dashboard.core.pages.text import revealed
from dashboard.runs import services
from dashboard.runs.effects import read_effects
from dashboard.runs.listing import RunFilter, find_run, list_runs
from dashboard.runs.models import Run
from dashboard.runs.reading import events_of, export_run, unserved_apps
from dashboard.runs.sight import Sight, sight_of
from dashboard.runs.tasks import served_tasks
from dashboard.runs.timeline.folding import Folded, drops_fragment, streamed_text
from dashboard.runs.timeline.interventions import CANCELLED, Interventions
from dashboard.runs.timeline.rows import as_rows
from dashboard.runs.timeline.story import story_of, time_taken
from dashboard.store import shared_store
from dashboard.tenancy.access import Action, allows
from dashboard.tenancy.actors import ActorRequest, display_name, display_names, signed_in
from dashboard.tenancy.other_tenants import offering_switch
from harnessweaver import RunEvent, RunResult, RunStatus
from harnessweaver.contract.base import Json
from harnessweaver.contract.requests import RequestStatus, StoredRequest, unmet
from harnessweaver.engine import read_result
from harnessweaver.errors import NotFound, ValidationFailed

_SHOWN_CHILDREN = 8
_ICONS = {
    "pending": "clock",
    "running": "play",
    "awaiting_approval": "clock",
    "completed": "check-circle",
    "blocked": "block",
    "escalated": "flag",
    "failed": "alert",
    "cancelled": "stop",
}


@require_safe
@signed_in
@offering_switch(Run, find_run)
def run_page(request: ActorRequest, run_id: str) -> HttpResponse:
    actor = request.actor
    run = find_run(actor, run_id)
    stored = run.stored()
    result = async_to_sync(read_result)(shared_store(), run_id, trace=False)
    sight = sight_of(actor, [run], [result])
    result = sight.result(run, result)
    task = next(iter(served_tasks(run.task, run.app)), None)
    names = display_names(actor.tenant, [run.principal, run.closed_by])
    actions = services.actions_for(actor, run)
    waits_for_app = bool(unserved_apps([run]))
    requests = _open_requests(sight, run, result)
    outstanding = [one for each in requests for one in unmet(each.requirements, each.votes)]
    requirement = outstanding[0] if outstanding else None
    is_stuck = run.hold or (waits_for_app and not result.approvals)
    effects = read_effects(actor, [run])[run_id]
    is_cancelled = result.status == RunStatus.CANCELLED
    is_in_doubt = any(effect.outcome == "unknown" for effect in effects)
    # A run that has completed or was cancelled would otherwise look as if all were well.
    standing = "unknown" if is_in_doubt and (result.ok or is_cancelled) else result.status
    context = {
        "run": run,
        "effects": effects,
        "stored": stored,
        "envelope": stored.record.envelope,
        "result": result,
        "schemas": {"input": task and task.input_schema, "output": task and task.output_schema},
        "story": story_of(
            run,
            result,
            waits_for_app=waits_for_app,
            requirement=requirement,
            name_of=_namer(run),
            effects=effects,
            cancelled_by=Interventions(run).name_behind(CANCELLED) if is_cancelled else None,
        ),
        "standing": "paused" if is_stuck else standing,
        "story_icon": "pause" if is_stuck else _ICONS[result.status],
        "waits_for_app": waits_for_app,
        "requests": requests,
        "children": list_runs(actor, RunFilter(parent=run_id), limit=_SHOWN_CHILDREN),
        "input": _without_blanks(sight.input(run)),
        "is_withheld": run.pk in sight.withheld,
        "parent_id": sight.parent_of(run),
        "starter": names[run.principal],
        "closer": names[run.closed_by],
        "took": time_taken(run),
        "actions": actions,
        "may_close": "close" in actions,
        "may_run_again": task
        and run.pk not in sight.withheld
        and result.status.is_terminal
        and allows(actor, Action.RUN, run.task),
        "max_note": services.MAX_NOTE,
    }
    # A live refresh needs only the top of the page, since the timeline fetches its own updates.
    if "X-Live" not in request.headers:
        _, events = events_of(actor, run_id)
        folded = _folded(run, events)
        context |= {
            "rows": as_rows(folded.steps),
            "settled": folded.settled,
            "seen": events[-1].seq if events else 0,
            "streamed": streamed_text(events),
        }
    return render(request, "runs/run.html", context)


def _folded(run: Run, events: list[RunEvent], after: int = 0) -> Folded:
    return Folded(events, after, _namer(run), Interventions(run))


def _namer(run: Run) -> Callable[[str], str]:
    return cache(partial(display_name, run.tenant))


def _open_requests(sight: Sight, run: Run, result: RunResult) -> list[StoredRequest]:
    rows = run.requests.filter(status=RequestStatus.PENDING).exclude(kind="timer")
    if not result.status.is_terminal:
        rows = rows.filter(pk__in=[request.approval_id for request in result.approvals])
    stored = (row.stored() for row in rows.order_by("requested_at", "position"))
    return [each.model_copy(update={"request": sight.request(each.request)}) for each in stored]


def _without_blanks(input: Json) -> Json:
    if not isinstance(input, dict):
        return input
    return {name: value for name, value in input.items() if value not in (None, "", [], {})}


@require_safe
@signed_in
def steps(request: ActorRequest, run_id: str) -> JsonResponse:
    """The steps that began after the event `after`, and the text streamed after `seen`."""
    try:
        after, seen = (int(request.GET.get(name, "0")) for name in ("after", "seen"))
    except ValueError:
        raise ValidationFailed("`after` and `seen` must be numbers of events.") from None
    run, events = events_of(request.actor, run_id, after)
    folded = _folded(run, events, after)
    changed = [step for step in folded.steps if step.last > seen]
    text = streamed_text(events, seen)
    # The page may hold part of an answer that broke off, so it is sent the whole text anew.
    if replaces := any(drops_fragment(event) for event in events if event.seq > seen):
        _, every = events_of(request.actor, run_id)
        text = streamed_text(event for event in every if event.seq <= events[-1].seq)
    return JsonResponse(
        {
            "rows": as_rows(changed),
            "text": revealed(text),
            "replaces_text": replaces,
            "settled": folded.settled,
            "seen": events[-1].seq if events else seen,
        }
    )


@require_safe
@signed_in
def step(request: ActorRequest, run_id: str, first: int) -> HttpResponse:
    run, events = events_of(request.actor, run_id, first - 1)
    found = next(iter(_folded(run, events).steps), None)
    if found is None or found.first != first:
        raise NotFound("The run has no such step.")
    link = request.build_absolute_uri(reverse("run", args=[run_id], fragment=f"step-{first}"))
    is_withheld = run.pk in sight_of(request.actor, [run]).withheld
    return render(
        request, "runs/step.html", {"step": found, "link": link, "is_withheld": is_withheld}
    )


@require_safe
@signed_in
def download(request: ActorRequest, run_id: str) -> HttpResponse:
    exported = async_to_sync(export_run)(request.actor, run_id)
    return HttpResponse(
        exported.model_dump_json(indent=2),
        content_type="application/json",
        headers={"Content-Disposition": content_disposition_header(True, f"{run_id}.json")},
    )
