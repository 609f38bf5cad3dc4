from typing import Literal

from ninja import Query, Router
from pydantic import AwareDatetime, BaseModel, Field

from dashboard.approvals import services
from dashboard.approvals.models import Request
from dashboard.approvals.obstacles import obstacle
from dashboard.approvals.outcomes import CallOutcome, outcomes_of
from dashboard.approvals.sight import read_as
from dashboard.approvals.staffing import understaffed
from dashboard.approvals.wording import sentence
from dashboard.core.api.problems import Problem, refusal_of
from dashboard.core.api.shapes import Body, Paging, answers
from dashboard.core.database import in_database
from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.actors import ActorRequest
from harnessweaver import ApprovalRequest, Labels
from harnessweaver.contract.approvals import Answer
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.masks import Masked
from harnessweaver.contract.requests import RequestStatus, Requirement, StoredRequest
from harnessweaver.contract.tools import ToolCall
from harnessweaver.contract.totals import TotalReading
from harnessweaver.engine import answers_to

router = Router(tags=["Approvals"])


class VoteView(BaseModel):
    approver: str
    decision: Answer
    at: AwareDatetime
    reason: str | None
    edited_args: JsonObject | None
    changed: tuple[str, ...] | None = Field(description="The arguments that an edit changed.")
    reference: str | None = Field(description="The result that was given with `happened`, masked.")
    stages: list[int] = Field(description="The `stage` of each of `demands` that it counts for.")


class RequestView(ApprovalRequest):
    """A request, and what the inbox shows beside it."""

    status: RequestStatus
    app: str
    task: str | None
    requested_by: str
    summary: str
    earlier_calls: tuple[ToolCall, ...] = Field(
        description="For the kind `diverged`: the writes that `call` may repeat, likeliest first."
    )
    question: str | None = Field(description="For the kind `question`, until its run ends.")
    answer_schema: JsonObject | None = Field(description="What a question's `result` must fit.")
    totals: tuple[TotalReading, ...] = Field(description="Where the call would leave each total.")
    approver_roles: tuple[str, ...] = Field(description="Who is waited for, if several roles are.")
    stage: int | None = Field(description="Which stage's turn it is, from 1, if there are stages.")
    demands: tuple[Requirement, ...] = Field(description="The controls that asked for a person.")
    votes: list[VoteView]
    masked: Masked | None = Field(
        description="The arguments as they stay on record, if they differ."
    )
    labels: Labels
    input_schema: JsonObject | None = Field(description="What `edited_args` must fit.")
    output: Json = Field(description="The answer that waits, where no tool call does.")
    withheld: bool = Field(
        description="Its run read context that you may not, so its arguments and output are empty."
    )
    obstacle: str | None = Field(
        None,
        description="Why its call can no longer be made, so that approving would stop the run.",
    )
    resolved_at: AwareDatetime | None
    outcome: CallOutcome | None = Field(
        None, description="What became of an approved write. Null while it may still be made."
    )
    decisions: list[Answer] = Field(description="The answers that the caller can give now.")


class RequestList(BaseModel):
    items: list[RequestView]
    next: str | None


class RequestFilter(BaseModel):
    status: RequestStatus | Literal["closed"] | None = None
    run_id: str | None = None
    mine: bool = Field(False, description="Only those that wait for the caller's own answer.")


class OneAnswer(Body):
    decision: Answer = Field(
        description="One of the request's `decisions`, which depend on its kind."
    )
    edited_args: JsonObject | None = None
    reason: str | None = None
    result: Json = Field(
        None, description="The value, with `answer`; or what the tool returned, with `happened`."
    )


class SeveralAnswers(Body):
    approval_ids: list[str] = Field(min_length=1, max_length=services.MAX_AT_ONCE)
    decision: Literal["approve", "reject"]
    reason: str | None = None


class Outcome(BaseModel):
    approval_id: str
    status_code: int = Field(description="What answering it alone would have given.")
    request: RequestView | None = None
    error: Problem | None = None


class Shortage(BaseModel):
    approval_id: str
    problem: str


class Shortages(BaseModel):
    items: list[Shortage]


class Outcomes(BaseModel):
    items: list[Outcome]


@router.get("/approvals", response=answers(RequestList))
async def list_requests(
    request: ActorRequest, wanted: Query[RequestFilter], paging: Query[Paging]
) -> RequestList:
    """Pending requests come most urgent first, and others newest first."""
    page = await in_database(
        services.list_requests,
        request.actor,
        **wanted.model_dump(),
        after=paging.cursor,
        limit=paging.limit,
    )
    return RequestList(items=await _views(request.actor, page.items), next=page.next)


@router.post("/approvals", response=answers(Outcomes, 413))
async def answer_several(request: ActorRequest, body: SeveralAnswers) -> Outcomes:
    """Each answer stands or falls alone, so read every item's `status_code`."""
    answered = await services.answer_several(
        request.actor, body.approval_ids, body.decision, reason=body.reason
    )
    return Outcomes(items=[_outcome(request.actor, each) for each in answered])


@router.get("/approvals/understaffed", response=answers(Shortages))
async def list_understaffed(request: ActorRequest) -> Shortages:
    """For administrators: those of the latest open requests that too few people could answer."""
    require(request.actor, Action.MANAGE, None)
    found = await in_database(understaffed, request.actor)
    return Shortages(
        items=[Shortage(approval_id=s.request.approval_id, problem=p) for s, p in found]
    )


@router.get("/approvals/{approval_id}", response=answers(RequestView))
async def get_request(request: ActorRequest, approval_id: str) -> RequestView:
    row = await in_database(services.find_request, request.actor, approval_id)
    (view,) = await _views(request.actor, [row])
    return view


@router.post("/approvals/{approval_id}", response=answers(RequestView, 409, 413))
async def answer_request(request: ActorRequest, approval_id: str, body: OneAnswer) -> RequestView:
    """Answers once the vote is saved. The request stays `pending` while others must vote."""
    stored = await services.answer(request.actor, approval_id, **dict(body))
    return _view(request.actor, stored)


def _outcome(actor: Actor, answered: services.Answered) -> Outcome:
    status, error = refusal_of(answered.error) if answered.error else (200, None)
    view = _view(actor, answered.stored) if answered.stored else None
    return Outcome(approval_id=answered.approval_id, status_code=status, request=view, error=error)


async def _views(actor: Actor, rows: list[Request]) -> list[RequestView]:
    outcomes, read = await in_database(lambda: (outcomes_of(rows), read_as(actor, rows)))
    views = []
    for row, each in zip(rows, read, strict=True):
        known = {"outcome": outcomes.get(row.pk), "obstacle": await obstacle(row.stored())}
        views.append(_view(actor, *each).model_copy(update=known))
    return views


def _view(actor: Actor, stored: StoredRequest, withheld: bool = False) -> RequestView:
    possible = (
        answers_to(stored.request.kind, run_has_ended=stored.outlives_run) if stored.is_open else ()
    )
    tally = stored.tally()
    return RequestView(
        **dict(stored.request),
        status=stored.status,
        app=stored.app,
        task=stored.task,
        requested_by=stored.requested_by,
        summary=sentence(stored.with_masks()),
        demands=stored.requirements,
        votes=[
            VoteView(**dict(vote) | {"approver": vote.approver.id}, stages=tally.stages_of(vote))
            for vote in stored.votes
        ],
        masked=stored.masked,
        labels=stored.labels,
        input_schema=stored.input_schema,
        output=stored.output,
        withheld=withheld,
        resolved_at=stored.resolved_at,
        decisions=[
            decision
            for decision in possible
            if (decision != "edit" or stored.request.call)
            and not services.refusal(actor, stored, decision)
        ],
    )
