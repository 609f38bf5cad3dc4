"""Adding and deleting spend limits."""

from django.db import transaction
from django.db.models import QuerySet

from dashboard.governance.models import SpendLimit
from dashboard.tenancy.access import Actor
from dashboard.tenancy.editing import delete_audited, save_audited
from dashboard.tenancy.managed import managed, managed_tenant, only
from harnessweaver.contract.errors import PolicyDenied


def managed_limits(actor: Actor) -> QuerySet[SpendLimit]:
    return managed(actor, SpendLimit).select_related("principal")


def may_change(actor: Actor, limit: SpendLimit) -> bool:
    return actor.is_superuser or not limit.is_locked


def add_limit(actor: Actor, limit: SpendLimit) -> SpendLimit:
    limit.tenant = managed_tenant(actor)
    _require_unlocked(actor, limit)
    return save_audited(actor, limit)


@transaction.atomic
def delete_limit(actor: Actor, pk: int) -> None:
    limit = only(managed(actor, SpendLimit).filter(pk=pk), to_change=True)
    _require_unlocked(actor, limit)
    delete_audited(actor, limit)


def _require_unlocked(actor: Actor, limit: SpendLimit) -> None:
    if not may_change(actor, limit):
        raise PolicyDenied("Only a superuser can set or delete a locked limit.")
