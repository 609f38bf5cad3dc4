from collections.abc import AsyncIterator
from contextlib import aclosing

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from ninja import Header, Query, Router
from pydantic import BaseModel, Field

from dashboard.core.api.shapes import answers
from dashboard.core.database import in_database
from dashboard.runs.following import follow
from dashboard.runs.reading import events_of
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest
from harnessweaver import RunEvent, RunStatus

router = Router(tags=["Runs"])

_EVENT_STREAM = "text/event-stream"
_AS_STREAM = {"responses": {200: {"content": {_EVENT_STREAM: {"schema": {"type": "string"}}}}}}
_UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


class EventPaging(BaseModel):
    cursor: int = Field(0, ge=0, description="Only the events whose `seq` is higher.")
    limit: int = Field(1_000, ge=1, le=10_000, description="A stream has no limit.")


class Resuming(BaseModel):
    seq: int | None = Field(None, alias="Last-Event-ID", ge=0, description="Overrides `cursor`.")


class EventList(BaseModel):
    items: list[RunEvent]
    next: str | None


@router.get(
    "/runs/{run_id}/events", response=answers(EventList) | {204: None}, openapi_extra=_AS_STREAM
)
async def list_events(
    request: ActorRequest, run_id: str, paging: Query[EventPaging], resuming: Header[Resuming]
) -> EventList | HttpResponseBase:
    """A list, or with `Accept: text/event-stream` a stream that lasts until the run ends.

    Resuming a stream after an ended run's last event gives 204, which stops an EventSource.
    """
    after = paging.cursor if resuming.seq is None else resuming.seq
    run, events = await in_database(events_of, request.actor, run_id, after)
    if _EVENT_STREAM not in request.headers.get("Accept", ""):
        items = events[: paging.limit]
        return EventList(items=items, next=str(items[-1].seq) if items != events else None)
    if RunStatus(run.status).is_terminal and not events:
        return HttpResponse(status=204)
    stream = _stream(request.actor, run_id, after)
    return StreamingHttpResponse(stream, content_type=_EVENT_STREAM, headers=_UNBUFFERED)


async def _stream(actor: Actor, run_id: str, after: int) -> AsyncIterator[str]:
    async with aclosing(follow(actor, run_id, after)) as batches:
        async for events in batches:
            # A comment keeps proxies from closing a quiet stream.
            yield "".join(map(_message, events)) or ": waiting\n\n"


def _message(event: RunEvent) -> str:
    data = event.model_dump_json(ensure_ascii=True)
    return f"id: {event.seq}\nevent: {event.type}\ndata: {data}\n\n"
