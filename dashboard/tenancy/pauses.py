"""The switches that stop a tool, a task or a whole tenant."""

from django.db import transaction

from dashboard.audit.trail import record
from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.models import Pause, Tenant
from harnessweaver.contract.governance import paused_task


def task_of(key: str) -> str | None:
    """The task whose managers may work this switch; None where it takes an administrator."""
    prefix = paused_task("")
    return key.removeprefix(prefix) if key.startswith(prefix) else None


@transaction.atomic
def pause(actor: Actor, key: str, reason: str = "") -> None:
    require(actor, Action.MANAGE, task_of(key))
    tenant = Tenant.objects.get(slug=actor.tenant)
    _, created = Pause.objects.get_or_create(tenant=tenant, key=key, defaults={"reason": reason})
    if created:
        record(actor.tenant, actor.id, "pause.set", key, {"reason": reason})


@transaction.atomic
def lift(actor: Actor, key: str) -> None:
    """The processes that serve the held runs notice, and let them go on."""
    require(actor, Action.MANAGE, task_of(key))
    deleted, _ = Pause.objects.filter(tenant__slug=actor.tenant, key=key).delete()
    if deleted:
        record(actor.tenant, actor.id, "pause.lifted", key)
