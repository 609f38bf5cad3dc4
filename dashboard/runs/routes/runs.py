from django.http import HttpResponse, StreamingHttpResponse
from django.urls import reverse
from ninja import Header, Query, Router, Status
from pydantic import BaseModel, Field

from dashboard.core.api.shapes import Body, Paging, answers
from dashboard.core.database import in_database
from dashboard.runs import reading, services, tasks
from dashboard.runs.export import runs_as_csv
from dashboard.runs.listing import RunFilter
from dashboard.runs.models import Run
from dashboard.runs.reading import RunExport, RunList, RunView
from dashboard.tenancy.actors import ActorRequest
from harnessweaver import RunStatus
from harnessweaver.contract.base import Json

router = Router(tags=["Runs"])

_CSV = {"responses": {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}}


class NewRun(Body):
    task: str
    input: Json = None
    app: str | None = Field(None, description="Needed where several apps have the task.")
    thread: str | None = Field(None, description="Your name for the conversation it is a turn of.")
    end_user: str | None = Field(None, description="Your name for the person it acts for.")


class Once(BaseModel):
    key: str | None = Field(
        None,
        alias="Idempotency-Key",
        max_length=255,
        description="Sent again with the same task and input, it gives the same run.",
    )


class Accepted(BaseModel):
    run_id: str
    status: RunStatus


class ClosingNote(Body):
    note: str = Field(min_length=1, max_length=services.MAX_NOTE)


@router.post("/runs", response=answers(Accepted, 409, 413, status=202))
async def start_run(
    request: ActorRequest, response: HttpResponse, body: NewRun, once: Header[Once]
) -> Status[Accepted]:
    """The run is durable once this answers. Input that doesn't fit creates no run."""
    run_id = await tasks.start_run(
        request.actor,
        body.task,
        body.input,
        app=body.app,
        idempotency_key=once.key,
        thread=body.thread,
        end_user=body.end_user,
    )
    response["Location"] = reverse("api:get_run", args=[run_id])
    # Only a key can lead to a run that was started earlier.
    status = await in_database(_status_of, run_id) if once.key else RunStatus.PENDING
    return Status(202, Accepted(run_id=run_id, status=status))


def _status_of(run_id: str) -> RunStatus:
    return RunStatus(Run.objects.values_list("status", flat=True).get(pk=run_id))


@router.get("/runs", response=answers(RunList))
async def list_runs(
    request: ActorRequest, wanted: Query[RunFilter], paging: Query[Paging]
) -> RunList:
    """Newest first."""
    return await in_database(reading.read_runs, request.actor, wanted, paging.cursor, paging.limit)


@router.get("/runs/export.csv", response=answers(None), openapi_extra=_CSV)
async def export_runs(request: ActorRequest, wanted: Query[RunFilter]) -> StreamingHttpResponse:
    """The same list as CSV."""
    return await runs_as_csv(request.actor, wanted)


@router.get("/runs/{run_id}", response=answers(RunView))
async def get_run(request: ActorRequest, run_id: str, trace: bool = True) -> RunView:
    """Pass `trace=false` when polling."""
    return await reading.read_run(request.actor, run_id, trace=trace)


@router.get("/runs/{run_id}/export", response=answers(RunExport))
async def export_run(request: ActorRequest, run_id: str) -> RunExport:
    """The run with all its events, as its page's JSON download has it."""
    return await reading.export_run(request.actor, run_id)


@router.post("/runs/{run_id}/cancel", response=answers(RunView, 409))
async def cancel_run(request: ActorRequest, run_id: str) -> RunView:
    """A run that is at work ends a moment later. An unknown outcome stays open to be settled."""
    await services.cancel(request.actor, run_id)
    return await reading.read_run(request.actor, run_id, trace=False)


@router.post("/runs/{run_id}/retry", response=answers(RunView, 409))
async def retry_run(request: ActorRequest, run_id: str) -> RunView:
    """Go on with a run that failed or met a spend limit. No finished call is made again."""
    await in_database(services.retry, request.actor, run_id)
    return await reading.read_run(request.actor, run_id, trace=False)


@router.post("/runs/{run_id}/release", response=answers(RunView, 409))
async def release_run(request: ActorRequest, run_id: str) -> RunView:
    """Let a run go on that was held for review after a restore."""
    await in_database(services.release, request.actor, run_id)
    return await reading.read_run(request.actor, run_id, trace=False)


@router.post("/runs/{run_id}/close", response=answers(RunView, 409, 413))
async def close_escalation(request: ActorRequest, run_id: str, body: ClosingNote) -> RunView:
    """Take an escalated run off the queue."""
    await in_database(services.close_escalation, request.actor, run_id, body.note)
    return await reading.read_run(request.actor, run_id, trace=False, or_escalation=True)
