"""Managing triggers through the API, and what the admin and the API both say of one."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet

from dashboard.audit.changes import audited_change
from dashboard.core.served import runtime_for
from dashboard.runs.tasks import startable_task
from dashboard.tenancy.access import Actor
from dashboard.tenancy.editing import check, record_and_delete
from dashboard.tenancy.managed import managed, managed_principal_named, managed_tenant, only
from dashboard.triggers.firing import actor_if_enabled
from dashboard.triggers.models import Firing, Trigger
from harnessweaver.errors import HarnessError, ValidationFailed

# The audit trail says that these changed, without their values.
UNAUDITED = ("secret", "input")
FIELDS_OF = {
    "schedule": ("cron", "zone", "input"),
    "webhook": ("scheme", "secret", "filter", "mapping", "per_minute"),
}
_LATEST = 10
_OVERDUE = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Latest:
    """Newest first. Failures are listed apart, so that a busy trigger can't bury them."""

    firings: list[Firing]
    failures: list[Firing]


def managed_triggers(actor: Actor) -> QuerySet[Trigger]:
    return managed(actor, Trigger).select_related("principal__tenant", "principal__user")


def find_trigger(actor: Actor, public_id: str, *, to_change: bool = False) -> Trigger:
    return only(managed_triggers(actor).filter(public_id=public_id), to_change=to_change)


def create_trigger(actor: Actor, kind: str, fields: Mapping[str, object]) -> Trigger:
    return _save(actor, Trigger(tenant=managed_tenant(actor), kind=kind), fields)


@transaction.atomic
def change_trigger(actor: Actor, public_id: str, fields: Mapping[str, object]) -> Trigger:
    return _save(actor, find_trigger(actor, public_id, to_change=True), fields)


@transaction.atomic
def delete_trigger(actor: Actor, public_id: str) -> None:
    record_and_delete(actor, find_trigger(actor, public_id, to_change=True), UNAUDITED)


def _save(actor: Actor, trigger: Trigger, fields: Mapping[str, object]) -> Trigger:
    foreign = {name for kind, names in FIELDS_OF.items() if kind != trigger.kind for name in names}
    for name, value in fields.items():
        if name in foreign:
            message = f"A {trigger.kind} has no {name}. Leave it out."
            raise ValidationFailed(message, errors=[{"path": [name], "message": message}])
        is_principal = name == "principal"
        setattr(
            trigger, name, managed_principal_named(actor, str(value)) if is_principal else value
        )
    check(trigger)
    with audited_change(actor.tenant, actor.id, trigger, UNAUDITED):
        trigger.save()
    return trigger


def latest_of(trigger: Trigger) -> Latest:
    newest = trigger.firings.order_by("-at", "-pk").select_related("run")
    failed = Firing.Outcome.FAILED
    return Latest(
        list(newest.exclude(outcome=failed)[:_LATEST]),
        list(newest.filter(outcome=failed)[:_LATEST]),
    )


def obstacle_to(trigger: Trigger) -> str | None:
    """What would keep it from starting a run now, as far as this process can tell."""
    if trigger.next_at and trigger.next_at < trigger.now() - _OVERDUE:
        return f"It is overdue. Is a server or a worker running with the app {trigger.app}?"
    try:
        actor = actor_if_enabled(trigger.principal)
        if runtime_for(trigger.app):
            startable_task(actor, trigger.task, trigger.app)
    except HarnessError as error:
        return error.message
    return None
