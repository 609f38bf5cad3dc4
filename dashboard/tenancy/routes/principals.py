from typing import Literal

from ninja import Query, Router, Status
from pydantic import AwareDatetime, BaseModel, Field

from dashboard.core.api.rows import Page, RowPaging, page_of
from dashboard.core.api.shapes import Body, answers
from dashboard.core.database import in_database
from dashboard.tenancy import editing, erasure, invitations
from dashboard.tenancy.actors import ActorRequest
from dashboard.tenancy.managed import managed, managed_principal_named
from dashboard.tenancy.models import Principal
from harnessweaver.contract.base import JsonObject
from harnessweaver.errors import ValidationFailed

router = Router(tags=["People and access"])


class PrincipalView(BaseModel):
    id: str
    kind: str
    display_name: str
    roles: list[str]
    attrs: JsonObject
    enabled: bool
    has_account: bool = Field(description="False for a person until they accept an invitation.")


class NewPrincipal(Body):
    id: str
    kind: Literal["person", "service"]
    display_name: str = ""
    roles: list[str] = []
    attrs: JsonObject = {}


class PrincipalChange(Body):
    """What is left out stays as it is. `roles` and `attrs` are replaced whole."""

    display_name: str | None = None
    roles: list[str] | None = None
    attrs: JsonObject | None = None
    is_active: bool | None = Field(None, alias="enabled")


class Invitation(BaseModel):
    url: str = Field(description="It works once, and is never shown again.")
    expires_at: AwareDatetime | None


class Confirmation(Body):
    confirmation: str = Field(description="The principal's id again.")


class Erasure(BaseModel):
    alias: str = Field(description="What remains goes by this id.")


@router.get("/principals", response=answers(Page[PrincipalView]))
async def list_principals(request: ActorRequest, paging: Query[RowPaging]) -> Page[PrincipalView]:
    return await page_of(managed(request.actor, Principal).prefetch_related("roles"), paging, _view)


@router.post("/principals", response=answers(PrincipalView, 413, status=201))
async def add_principal(request: ActorRequest, body: NewPrincipal) -> Status[PrincipalView]:
    """It may do nothing until it or one of its roles has a grant."""
    fields = body.model_dump(exclude={"id", "roles"})
    added = await in_database(editing.create_principal, request.actor, body.id, body.roles, fields)
    return Status(201, await in_database(_view, added))


@router.post("/principals/{path:principal}/change", response=answers(PrincipalView, 409, 413))
async def change_principal(
    request: ActorRequest, principal: str, body: PrincipalChange
) -> PrincipalView:
    """`enabled: false` ends their keys, their sockets and their unfinished runs."""
    fields = body.model_dump(exclude={"roles"}, exclude_none=True)
    changed = await in_database(
        editing.change_principal, request.actor, principal, body.roles, fields
    )
    return await in_database(_view, changed)


@router.post("/principals/{path:principal}/invite", response=answers(Invitation, status=201))
async def invite_principal(request: ActorRequest, principal: str) -> Status[Invitation]:
    """Whoever opens the link becomes this principal. It replaces any earlier invitation."""
    row = await in_database(managed_principal_named, request.actor, principal)
    secret = await in_database(invitations.invite, request.actor, row.pk)
    await in_database(row.refresh_from_db)
    url = invitations.link_to(secret, request)
    return Status(201, Invitation(url=url, expires_at=row.invitation_expires_at))


@router.post("/principals/{path:principal}/erase", response=answers(Erasure, 409, 413))
async def erase_principal(request: ActorRequest, principal: str, body: Confirmation) -> Erasure:
    """This can't be undone. It is refused while a run that involves them is unfinished."""
    row = await in_database(managed_principal_named, request.actor, principal)
    if body.confirmation != principal:
        problem = {"path": ["confirmation"], "message": "must be the principal's id"}
        raise ValidationFailed("That is not the id. Nothing was erased.", errors=[problem])
    return Erasure(alias=await in_database(erasure.erase, request.actor, row.pk))


# Last, since an id may hold slashes, and this would match the addresses above too.
@router.get("/principals/{path:principal}", response=answers(PrincipalView))
async def get_principal(request: ActorRequest, principal: str) -> PrincipalView:
    return await in_database(lambda: _view(managed_principal_named(request.actor, principal)))


def _view(row: Principal) -> PrincipalView:
    return PrincipalView(
        id=row.name,
        kind=row.kind,
        display_name=row.display_name,
        roles=[role.name for role in row.roles.all()],
        attrs=row.attrs,
        enabled=row.is_active,
        has_account=row.user_id is not None,
    )
