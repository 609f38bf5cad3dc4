"""Roles, and the grants that roles and principals hold."""

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from dashboard.core.api.rows import Deleted, Page, RowPaging, page_of
from dashboard.core.api.shapes import Body, answers
from dashboard.core.database import in_database
from dashboard.tenancy.access import EVERY_TASK, Action, Actor
from dashboard.tenancy.actors import ActorRequest
from dashboard.tenancy.editing import delete_audited, save_audited
from dashboard.tenancy.managed import (
    managed,
    managed_principal_named,
    managed_role,
    managed_tenant,
    only,
)
from dashboard.tenancy.models import Grant, Role
from dashboard.tenancy.patterns import pattern_warning

router = Router(tags=["People and access"])


class RoleView(Body):
    name: str
    description: str = ""


class NewGrant(Body):
    action: Action
    tasks: str = Field(EVERY_TASK, description="A task's name, or a pattern such as `refund_*`.")
    role: str | None = Field(None, description="Give either this or `principal`.")
    principal: str | None = None


class GrantView(NewGrant):
    id: int
    warning: str | None = Field(description="Says so if `tasks` matches no served task.")


class Holder(BaseModel):
    role: str | None = None
    principal: str | None = Field(None, description="Their own grants, without their roles'.")


@router.get("/roles", response=answers(Page[RoleView]))
async def list_roles(request: ActorRequest, paging: Query[RowPaging]) -> Page[RoleView]:
    roles = managed(request.actor, Role)
    return await page_of(roles, paging, lambda r: RoleView(name=r.name, description=r.description))


@router.post("/roles", response=answers(RoleView, 413, status=201))
async def add_role(request: ActorRequest, body: RoleView) -> Status[RoleView]:
    tenant = await in_database(managed_tenant, request.actor)
    await in_database(save_audited, request.actor, Role(tenant=tenant, **dict(body)))
    return Status(201, body)


@router.post("/roles/{path:role}/delete", response=answers(Deleted, 409))
async def delete_role(request: ActorRequest, role: str) -> Deleted:
    """With its grants. Those who held it lose it."""
    await in_database(lambda: delete_audited(request.actor, managed_role(request.actor, role)))
    return Deleted()


@router.get("/grants", response=answers(Page[GrantView]))
async def list_grants(
    request: ActorRequest, holder: Query[Holder], paging: Query[RowPaging]
) -> Page[GrantView]:
    wanted = {f"{kind}__name": name for kind, name in holder if name is not None}
    grants = managed(request.actor, Grant).filter(**wanted).select_related("role", "principal")
    return await page_of(grants, paging, _view)


@router.post("/grants", response=answers(GrantView, 413, status=201))
async def add_grant(request: ActorRequest, body: NewGrant) -> Status[GrantView]:
    """Giving a grant that exists changes nothing, so that one deletion takes it away."""
    return Status(201, await in_database(_give, request.actor, body))


@router.post("/grants/{grant_id}/delete", response=answers(Deleted, 409))
async def delete_grant(request: ActorRequest, grant_id: int) -> Deleted:
    grant = managed(request.actor, Grant).filter(pk=grant_id)
    await in_database(lambda: delete_audited(request.actor, only(grant)))
    return Deleted()


def _give(actor: Actor, wanted: NewGrant) -> GrantView:
    role, principal = wanted.role, wanted.principal
    fields = {
        "tenant": managed_tenant(actor),
        "action": wanted.action.value,
        "tasks": wanted.tasks,
        "role": None if role is None else managed_role(actor, role),
        "principal": None if principal is None else managed_principal_named(actor, principal),
    }
    return _view(Grant.objects.filter(**fields).first() or save_audited(actor, Grant(**fields)))


def _view(grant: Grant) -> GrantView:
    return GrantView(
        id=grant.pk,
        action=Action(grant.action),
        tasks=grant.tasks,
        role=grant.role.name if grant.role else None,
        principal=grant.principal.name if grant.principal else None,
        warning=pattern_warning(grant.tasks),
    )
