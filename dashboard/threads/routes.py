from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.core.api.shapes import Body, Paging, answers
from dashboard.core.database import in_database
from dashboard.tenancy.actors import ActorRequest
from dashboard.threads import erasure, reading
from dashboard.threads.listing import ThreadFilter
from dashboard.threads.reading import ThreadDetail, ThreadList

router = Router(tags=["Threads"])


class EndUserConfirmation(Body):
    confirmation: str = Field(description="The end user's name again.")
    principal: str | None = Field(None, description="Only as this principal's end user.")


class EndUserErasure(BaseModel):
    runs: int
    threads: int
    memories: int


@router.get("/threads", response=answers(ThreadList))
async def list_threads(
    request: ActorRequest, wanted: Query[ThreadFilter], paging: Query[Paging]
) -> ThreadList:
    """Those whose runs you may see, the one with the latest turn first."""
    actor = request.actor
    return await in_database(reading.read_threads, actor, wanted, paging.cursor, paging.limit)


@router.get("/threads/{thread_id}", response=answers(ThreadDetail))
async def get_thread(request: ActorRequest, thread_id: str, paging: Query[Paging]) -> ThreadDetail:
    """The id is a run's `thread_id`, and not the caller's name for the thread."""
    actor = request.actor
    return await in_database(reading.read_thread, actor, thread_id, paging.cursor, paging.limit)


@router.post("/end-users/{path:end_user}/erase", response=answers(EndUserErasure, 409, 413))
async def erase_end_user(
    request: ActorRequest, end_user: str, body: EndUserConfirmation
) -> EndUserErasure:
    """This can't be undone. It is refused while a run of theirs is unfinished."""
    erased = await erasure.erase_end_user(
        request.actor, end_user, body.confirmation, body.principal
    )
    return EndUserErasure(**erased._asdict())
