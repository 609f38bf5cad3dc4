from datetime import date
from typing import Literal

from django.http import StreamingHttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.audit.exports import CONTENT_TYPES, details_of
from dashboard.audit.verification import verify_stored
from dashboard.audit_viewer.download import download, download_side_effects
from dashboard.audit_viewer.search import SearchForm, chain_for
from dashboard.core.api.shapes import Paging, answers
from dashboard.core.database import in_database
from dashboard.tenancy.actors import ActorRequest
from harnessweaver.contract.base import Json

router = Router(tags=["Audit"])

_AS_FILE = {kind: {"schema": {"type": "string"}} for kind in CONTENT_TYPES.values()}


class Search(BaseModel):
    q: str | None = Field(
        None,
        description="Text anywhere in the entry, or a whole value that it holds as a fingerprint.",
    )
    subject: str | None = Field(None, description="The action's first word, such as `approval`.")
    actor: str | None = None
    target: str | None = None
    since: date | None = None
    until: date | None = Field(None, description="Both days are UTC's, and included.")


class SideEffectSearch(BaseModel):
    q: str | None = Field(None, description="Text in the row, or a value behind a fingerprint.")
    since: date | None = None
    until: date | None = Field(None, description="Both days are UTC's, and included.")


class EntryView(BaseModel):
    """An erased field is null."""

    seq: int
    at: str
    actor: str | None
    action: str
    target: str | None
    details: Json
    hash: str


class EntryList(BaseModel):
    items: list[EntryView]
    next: str | None


class Verification(BaseModel):
    intact: bool
    problem: str | None
    head: str = Field(description="The last sound entry, as `audit verify --head` takes it.")


@router.get("/audit", response=answers(EntryList))
async def search_audit(
    request: ActorRequest, wanted: Query[Search], paging: Query[Paging]
) -> EntryList:
    """The tenant's audit trail, newest first."""
    tenant = chain_for(request.actor, None)
    search = SearchForm({**dict(wanted), "before": paging.cursor}).checked()
    matching = await in_database(search.matching, tenant)
    found = await in_database(lambda: list(matching.order_by("-seq")[: paging.limit + 1]))
    items = [
        EntryView.model_validate(vars(entry) | {"details": details_of(entry.details)})
        for entry in found[: paging.limit]
    ]
    return EntryList(items=items, next=str(items[-1].seq) if len(found) > len(items) else None)


@router.get(
    "/audit/export",
    response=answers(None),
    openapi_extra={"responses": {200: {"content": _AS_FILE}}},
)
async def export_audit(
    request: ActorRequest, wanted: Query[Search], format: Literal["jsonl", "csv"] = "jsonl"
) -> StreamingHttpResponse:
    """Oldest first. Only an unfiltered JSONL export can be verified."""
    tenant = chain_for(request.actor, None)
    return await in_database(download, tenant, SearchForm(dict(wanted)), format)


@router.get(
    "/audit/side-effects",
    response=answers(None),
    openapi_extra={"responses": {200: {"content": _AS_FILE}}},
)
async def export_side_effects(
    request: ActorRequest,
    wanted: Query[SideEffectSearch],
    format: Literal["jsonl", "csv"] = "jsonl",
) -> StreamingHttpResponse:
    """Each call of a tool that writes, with its outcome, its approvers and the rules it met."""
    return download_side_effects(request.actor, SearchForm(dict(wanted)), format)


@router.post("/audit/verify", response=answers(Verification))
async def verify_audit(request: ActorRequest) -> Verification:
    """Reads the whole chain."""
    verdict = await in_database(verify_stored, chain_for(request.actor, None))
    return Verification(intact=not verdict.problem, problem=verdict.problem, head=str(verdict.head))
