"""Finding and answering requests, for the pages and the API alike. Each function checks access."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.approvals.models import Request
from dashboard.approvals.waiting import waiting_for
from dashboard.core.database import in_database
from dashboard.core.jsontext import is_storable
from dashboard.core.served import runtime_for
from dashboard.store import shared_store
from dashboard.tenancy.access import Action, Actor, allows, require, visible
from dashboard.tenancy.actors import display_name
from harnessweaver.contract.approvals import Answer, ApprovalDecision
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import (
    AlreadyAnswered,
    HarnessError,
    NotFound,
    PolicyDenied,
    ValidationFailed,
)
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.engine import answer_request, why_not

PAGE_SIZE = 50
MAX_AT_ONCE = 100
# A reason stays in the audit trail for good.
MAX_REASON = 2_000
# As a status to list: every one but pending.
CLOSED = "closed"

_MOST_URGENT = ("urgency", "position", "pk")
_LAST_CLOSED = ("-resolved_at", "-pk")
_NEWEST = ("-requested_at", "-pk")


@dataclass(frozen=True, slots=True)
class Page:
    items: list[Request]
    # What to pass as `after` for the following page, if there is one.
    next: str | None


@dataclass(frozen=True, slots=True)
class Answered:
    """One of several answers: the request as it now stands, or why the answer was refused."""

    approval_id: str
    stored: StoredRequest | None = None
    error: HarnessError | None = None


def may_read(actor: Actor, task: str | None, requested_by: str) -> bool:
    return allows(actor, Action.APPROVE, task) or allows(
        actor, Action.VIEW, task, started_by=requested_by
    )


def readable(actor: Actor) -> QuerySet[Request]:
    """`may_read` as one filter. With a union of two, SQLite wouldn't use its ordered indexes."""
    return visible(actor.viewing_what_they_approve(), Action.VIEW, _for_people())


def find_request(actor: Actor, approval_id: str) -> Request:
    row = _in_tenant(actor, approval_id)
    if row is None:
        raise NotFound("There is no such request in this tenant.")
    if not may_read(actor, row.task or None, row.requested_by):
        raise PolicyDenied("This request needs a grant of view or approve on its task.")
    return row


def list_requests(
    actor: Actor,
    *,
    status: str | None = None,
    run_id: str | None = None,
    mine: bool = False,
    after: str | None = None,
    limit: int = PAGE_SIZE,
) -> Page:
    """Open requests come most urgent first, and others newest first.

    `mine` keeps those that wait for the actor's own answer.
    """
    rows = waiting_for(actor) if mine else readable(actor)
    order: tuple[str, ...] = _NEWEST
    if run_id is not None:
        rows = rows.filter(run_id=run_id)
    if status not in (None, CLOSED):
        rows = rows.filter(status=status)
    if status not in (None, RequestStatus.PENDING):
        rows, order = rows.filter(resolved_at__isnull=False), _LAST_CLOSED
    elif status or mine:
        order = _MOST_URGENT
    if after:
        rows = rows.filter(_beyond(_in_tenant(actor, after), order))
    found = list(rows.order_by(*order)[: limit + 1])
    return Page(found[:limit], found[limit - 1].pk if len(found) > limit else None)


def next_waiting(actor: Actor, current: Request) -> str | None:
    """The id of the request that follows this one in the actor's inbox, or else of its first."""
    others = waiting_for(actor).exclude(pk=current.pk).order_by(*_MOST_URGENT)
    ids = others.values_list("pk", flat=True)
    return ids.filter(_beyond(current, _MOST_URGENT)).first() or ids.first()


def refusal(actor: Actor, stored: StoredRequest, decision: Answer = "approve") -> str | None:
    """Why the actor can't give this answer, or None if they can."""
    if stored.addressee is None and not allows(actor, Action.APPROVE, stored.task):
        return "Answering needs a grant of approve on this task."
    return why_not(stored, actor.principal, separate_duties=True, decision=decision)


async def answer(
    actor: Actor,
    approval_id: str,
    decision: Answer,
    *,
    edited_args: JsonObject | None = None,
    reason: str | None = None,
    result: Json = None,
) -> StoredRequest:
    """Save one answer. A request's arguments never change, so its id says what is approved."""
    row = await in_database(find_request, actor, approval_id)
    if row.stored().addressee is None:
        require(actor, Action.APPROVE, row.task or None)
    reason = (reason or "").replace("\r\n", "\n").strip()
    if len(reason) > MAX_REASON:
        message = f"Keep the reason to {MAX_REASON:,} characters."
        raise ValidationFailed(message, errors=[{"path": ["reason"], "message": message}])
    runtime = runtime_for(row.app)
    given = ApprovalDecision(
        approval_id=approval_id,
        decision=decision,
        approver=actor.principal,
        edited_args=edited_args,
        reason=reason or None,
        result=result,
    )
    try:
        return await answer_request(
            shared_store(),
            row.run_id,
            given,
            now=runtime.clock.now() if runtime else timezone.now(),
            runtime=runtime,
            separate_duties=True,
        )
    except AlreadyAnswered as error:
        if not (by := error.details.get("answered_by")):
            raise
        # The engine knows people only by their ids.
        name = await in_database(display_name, row.tenant, by)
        message = f"This request is already {error.details['status']}, by {name}."
        raise AlreadyAnswered(message, **error.details) from None


async def answer_several(
    actor: Actor, approval_ids: Iterable[str], decision: Answer, *, reason: str | None = None
) -> list[Answered]:
    """Each answer stands or falls alone. Only a request for approval takes these decisions."""
    ids = list(dict.fromkeys(approval_ids))
    if decision not in ("approve", "reject"):
        raise ValidationFailed("Several requests at once can only be approved or rejected.")
    if len(ids) > MAX_AT_ONCE:
        raise ValidationFailed(f"At most {MAX_AT_ONCE} requests can be answered at once.")
    outcomes = []
    for approval_id in ids:
        try:
            stored = await answer(actor, approval_id, decision, reason=reason)
            outcomes.append(Answered(approval_id, stored))
        except HarnessError as error:
            outcomes.append(Answered(approval_id, error=error))
    return outcomes


def _for_people() -> QuerySet[Request]:
    return Request.objects.exclude(kind="timer")


def _in_tenant(actor: Actor, approval_id: str) -> Request | None:
    if not is_storable(approval_id):
        return None
    return _for_people().filter(tenant=actor.tenant, pk=approval_id).first()


def _beyond(last: Request | None, order: tuple[str, ...]) -> Q:
    columns = [column.removeprefix("-") for column in order]
    if last is None or getattr(last, columns[0]) is None:
        problem = {"path": ["cursor"], "message": "is not the `next` of an earlier page"}
        raise ValidationFailed("The cursor is not one of ours.", errors=[problem])
    beyond = "lt" if order[0].startswith("-") else "gt"
    condition = Q((f"{columns[-1]}__{beyond}", getattr(last, columns[-1])))
    # Nested this way, the first column is a plain range on its index.
    for column in reversed(columns[:-1]):
        value = getattr(last, column)
        condition = Q((f"{column}__{beyond}e", value)) & (
            Q((f"{column}__{beyond}", value)) | condition
        )
    return condition
