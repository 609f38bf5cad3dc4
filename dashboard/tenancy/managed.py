"""Finds rows for an administrator. Another tenant's row looks exactly like a missing one."""

from django.db.models import QuerySet

from dashboard.tenancy.access import Action, Actor, Row, require
from dashboard.tenancy.models import ApiKey, Principal, Role, Tenant
from harnessweaver.contract.errors import NotFound


def managed(actor: Actor, model: type[Row], tenant: str = "tenant__slug") -> QuerySet[Row]:
    """`tenant` is the path from the model to its tenant's slug."""
    require(actor, Action.MANAGE, None)
    return model._default_manager.filter(**{tenant: actor.tenant})


def only(rows: QuerySet[Row], *, to_change: bool = False) -> Row:
    """With `to_change`, the row stays locked until the caller's transaction ends."""
    if row := (rows.select_for_update(of=["self"]) if to_change else rows).first():
        return row
    raise NotFound(f"There is no such {rows.model._meta.verbose_name}.")


def managed_tenant(actor: Actor) -> Tenant:
    return only(managed(actor, Tenant, "slug"))


def managed_principal(actor: Actor, pk: int) -> Principal:
    return only(managed(actor, Principal).filter(pk=pk))


def managed_principal_named(actor: Actor, name: str) -> Principal:
    return only(managed(actor, Principal).filter(name=name))


def managed_role(actor: Actor, name: str) -> Role:
    return only(managed(actor, Role).filter(name=name))


def managed_keys(actor: Actor) -> QuerySet[ApiKey]:
    return managed(actor, ApiKey, "principal__tenant__slug").select_related("principal__user")


def managed_key(actor: Actor, pk: int) -> ApiKey:
    return only(managed_keys(actor).filter(pk=pk))
