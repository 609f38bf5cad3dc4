"""The list of the gateway's threads, and one thread's calls as one story."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.gateway.runner import SHARED_THREAD
from dashboard.gateway.tallies import MOST_COUNTED, MOST_COUNTED_IN_LIST, tally_of
from dashboard.runs.listing import RunFilter, list_runs
from dashboard.runs.models import Run, Thread
from dashboard.runs.reading import results_of
from dashboard.runs.sight import Sight, sight_of
from dashboard.runs.timeline.story import story_of, time_taken
from dashboard.store.threads import read_seen
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest, display_name, display_names, signed_in
from dashboard.tenancy.other_tenants import offering_switch
from dashboard.threads.listing import ThreadFilter, find_thread, list_threads
from harnessweaver import RunResult, RunStatus
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.support.jsonsafe import as_text

_DOORS = {"mcp": "MCP", "tools": "HTTP", "models": "Model"}
_LONGEST_SHOWN = 400
_THREADS_A_PAGE = 25


@require_safe
@signed_in
def thread_list(request: ActorRequest) -> HttpResponse:
    wanted, cursor = ThreadFilter(conversation=False), request.GET.get("cursor")
    page = list_threads(request.actor, wanted, cursor, _THREADS_A_PAGE)
    threads = page.threads
    names = display_names(request.actor.tenant, (thread.principal for thread in threads))
    rows = [_about(thread, names[thread.principal], MOST_COUNTED_IN_LIST) for thread in threads]
    return render(request, "gateway/threads.html", {"rows": rows, "page": page})


@require_safe
@signed_in
@offering_switch(Thread, find_thread)
def thread_story(request: ActorRequest, thread_id: str) -> HttpResponse:
    actor, cursor = request.actor, request.GET.get("cursor")
    thread = find_thread(actor, thread_id)
    page = list_runs(actor, RunFilter(thread_id=thread.pk), cursor, with_results=True)
    context = {
        **_about(thread, display_name(actor.tenant, thread.principal)),
        "labels": read_seen(thread.seen).labels,
        "calls": calls_of(actor, page.runs)[::-1],
        "page": page,
    }
    return render(request, "gateway/thread.html", context)


def calls_of(actor: Actor, runs: list[Run]) -> list[JsonObject]:
    """What a page shows of each of these calls, which were listed with their results."""
    results = results_of(runs)
    sight = sight_of(actor, runs, results)
    return [_call(sight, *pair) for pair in zip(runs, results, strict=True)]


def _about(thread: Thread, caller: str, most_counted: int = MOST_COUNTED) -> JsonObject:
    is_shared = thread.name.startswith(SHARED_THREAD)
    return {
        "thread": thread,
        "title": "Shared thread" if is_shared else thread.name,
        "is_shared": is_shared,
        "caller": caller,
        "tally": tally_of(thread, most_counted),
    }


def _call(sight: Sight, run: Run, result: RunResult) -> JsonObject:
    result = sight.result(run, result)
    asked, output = _as_object(sight.input(run)), _as_object(result.output)
    story = story_of(
        run, result, waits_for_app=False, name_of=lambda who: display_name(run.tenant, who)
    )
    is_model = run.door == "models"
    wanted = [_with_arguments(each) for each in output.get("tool_calls", ()) if is_model]
    answer, is_error = output.get("text" if is_model else "result"), bool(output.get("is_error"))
    if is_error:
        answer = _as_object(answer).get("message") or _as_object(answer).get("reason") or answer
    return {
        "run": run,
        "state": RunStatus.FAILED if is_error else run.status,
        "icon": "model" if is_model else "tool",
        "door": _DOORS.get(run.door, "API"),
        "name": asked.get("model" if is_model else "tool") or "A call",
        "asked": _short(asked.get("message") if is_model else _pairs(asked.get("arguments"))),
        "answer": _short(answer),
        "is_error": is_error,
        "edited": _short(_pairs(output.get("edited_arguments"))),
        "wanted": [_short(each) for each in wanted],
        "withheld_calls": _short(output.get("withheld")),
        "is_withheld": run.pk in sight.withheld,
        "sentence": "" if result.ok else story.sentence,
        "request": result.approval if run.status == RunStatus.AWAITING_APPROVAL else None,
        "took": time_taken(run),
    }


def _as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _pairs(arguments: Json) -> str:
    return ", ".join(f"{name}: {as_text(value)}" for name, value in _as_object(arguments).items())


def _with_arguments(call: Json) -> str:
    call = _as_object(call)
    return f"{call.get('name')} ({_pairs(call.get('arguments'))})"


def _short(value: Json) -> str:
    """The run's own page has all of it."""
    text = _pairs(value) if isinstance(value, dict) else "" if value is None else as_text(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"
