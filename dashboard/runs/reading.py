"""Runs as the API and the JSON download give them."""

from collections.abc import Collection, Sequence

from django.db.models import prefetch_related_objects
from pydantic import AwareDatetime, Field

from dashboard.core.database import in_database
from dashboard.core.served import runtimes
from dashboard.core.sql import Sql
from dashboard.jobs.health import worker_health
from dashboard.runs.effects import Effect, read_effects
from dashboard.runs.listing import RunFilter, find_run, list_runs
from dashboard.runs.models import Run
from dashboard.runs.services import RunAction, actions_for
from dashboard.runs.sight import Sight, sight_of
from dashboard.runs.timeline.story import story_of
from dashboard.store import payloads, reads, shared_store
from dashboard.tenancy.access import Actor
from harnessweaver import ApprovalRequest, RunEvent, RunResult, RunStatus
from harnessweaver.contract.base import Frozen, Json
from harnessweaver.contract.requests import RequestStatus
from harnessweaver.engine import read_result, unfinished_result

_READ_ATTEMPTS = 3


class Closing(Frozen):
    by: str
    at: AwareDatetime
    note: str


class RunView(RunResult):
    """A run's result, and what the dashboard shows beside it."""

    app: str
    principal: str
    end_user: str | None
    thread: str | None = Field(description="The caller's name for its thread.")
    thread_id: str | None
    parent_run_id: str | None
    trigger: str | None = Field(description="The id of the trigger that started it.")
    created_at: AwareDatetime
    input: Json = Field(description="As the input guards left it.")
    withheld: bool = Field(
        description="It read context that you may not, so its content is left empty."
    )
    summary: str = Field(description="Where the run stands and why, and what it has done.")
    effects: tuple[Effect, ...] = Field(description="Its writes, and its children's.")
    cause: str | None
    hold: str | None = Field(description="A pause's key, `restored`, or `thread`.")
    closing: Closing | None = Field(description="How its escalation was closed.")
    profiles: tuple[str, ...] = Field(description="The stored profiles that governed it.")
    actions: tuple[RunAction, ...] = Field(description="What the caller can do to it now.")


class RunExport(Frozen):
    run: RunView
    events: tuple[RunEvent, ...]


class RunList(Frozen):
    """The items' traces are left empty."""

    items: list[RunView]
    next: str | None


def unserved_apps(runs: Sequence[Run]) -> set[str]:
    """The apps of unfinished runs that neither this process nor a live worker has loaded."""
    unfinished = (run for run in runs if run.resumable and not RunStatus(run.status).is_terminal)
    elsewhere = {run.app for run in unfinished} - runtimes().keys()
    return elsewhere and elsewhere - worker_health().apps


def events_of(actor: Actor, run_id: str, after: int = 0) -> tuple[Run, list[RunEvent]]:
    """The run is read first: if it had ended then, these are all its events."""
    run, events = find_run(actor, run_id), reads.events_after(Sql(), run_id, after)
    return run, events and sight_of(actor, [run]).events(run, events)


async def sight_after(actor: Actor, run: Run, result: RunResult) -> Sight:
    if run.principal == actor.id:
        # This asks the database nothing, so people who poll their own runs are spared a thread.
        return sight_of(actor, ())
    return await in_database(sight_of, actor, [run], [result])


async def read_run(
    actor: Actor, run_id: str, *, trace: bool = True, or_escalation: bool = False
) -> RunView:
    def find() -> tuple[Run, set[str], list[Effect], RunResult | None]:
        run = find_run(actor, run_id, or_escalation=or_escalation)
        effects = read_effects(actor, [run])[run_id]
        return run, unserved_apps([run]), effects, _final_result(run, trace=trace)

    for _ in range(_READ_ATTEMPTS):
        run, unserved, effects, final = await in_database(find)
        result = final or await read_result(shared_store(), run_id, trace=trace)
        # If they differ, the run changed between the two reads, so both are read again.
        if result.status == run.status:
            break
    return _view(await sight_after(actor, run, result), run, result, unserved, effects)


def _final_result(run: Run, *, trace: bool) -> RunResult | None:
    """An ended run's row has its result, so the store need not read the row again."""
    if not (RunStatus(run.status).is_terminal and run.result):
        return None
    result = payloads.read_model(RunResult, run.result)
    if not trace:
        return result
    events, _ = payloads.read_trace(reads.ask_events(Sql(), run.pk, 0).column())
    return result.model_copy(update={"trace": tuple(events)})


async def export_run(actor: Actor, run_id: str) -> RunExport:
    run = await read_run(actor, run_id, trace=False)
    _, events = await in_database(events_of, actor, run_id)
    return RunExport(run=run, events=tuple(events))


def read_runs(actor: Actor, wanted: RunFilter, cursor: str | None, limit: int) -> RunList:
    page = list_runs(actor, wanted, cursor, limit, with_results=True)
    results = results_of(page.runs)
    unserved = unserved_apps(page.runs)
    sight = sight_of(actor, page.runs, results)
    effects = read_effects(actor, page.runs)
    items = [
        _view(sight, run, result, unserved, effects[run.pk])
        for run, result in zip(page.runs, results, strict=True)
    ]
    return RunList(items=items, next=page.next)


def requests_of_children(run: Run) -> list[ApprovalRequest]:
    if run.status != RunStatus.AWAITING_APPROVAL or not run.result:
        return []
    listed = payloads.unpack(run.result)[0].get("approvals", ())
    return [ApprovalRequest.model_validate(each) for each in listed if each["run_id"] != run.pk]


def results_of(runs: Sequence[Run]) -> list[RunResult]:
    """For lists: from the rows, and one query for the requests of those that wait."""
    waiting = [run for run in runs if run.status == RunStatus.AWAITING_APPROVAL]
    prefetch_related_objects(waiting, "requests")
    return [_result_of(run) for run in runs]


def _result_of(run: Run) -> RunResult:
    stored = run.stored()
    if stored.record.result is not None and stored.record.status.is_terminal:
        return stored.record.result
    rows = run.requests.all() if run.status == RunStatus.AWAITING_APPROVAL else ()
    still_open = sorted(
        (row for row in rows if row.status == RequestStatus.PENDING), key=lambda row: row.position
    )
    return unfinished_result(stored, (row.stored().request for row in still_open))


def _view(
    sight: Sight, run: Run, result: RunResult, unserved: Collection[str], effects: Sequence[Effect]
) -> RunView:
    stored, result = run.stored(), sight.result(run, result)
    is_withheld = run.pk in sight.withheld
    closing = run.closed_at and Closing(by=run.closed_by, at=run.closed_at, note=run.closing_note)
    return RunView(
        **dict(result),
        app=run.app,
        principal=run.principal,
        end_user=run.end_user or None,
        thread=run.thread or None,
        thread_id=run.thread_id,
        trigger=stored.record.envelope.trigger,
        parent_run_id=sight.parent_of(run),
        created_at=run.created_at,
        input=None if is_withheld else stored.record.input,
        withheld=is_withheld,
        summary=story_of(run, result, waits_for_app=run.app in unserved, effects=effects).sentence,
        effects=tuple(effects),
        cause=run.cause,
        hold=run.hold,
        closing=closing,
        profiles=stored.profiles,
        actions=tuple(actions_for(sight.actor, run)),
    )
