"""Starts a trigger's run once for each key, and records what came of it.

The run is stored first, under an idempotency key, and the firing after it. So processes that race,
or one that follows a crash between the two, all arrive at the same run.
"""

import hashlib

from django.db import transaction

from dashboard.core.database import in_database
from dashboard.runs.tasks import startable_task
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import actor_for_principal
from dashboard.tenancy.models import Principal
from dashboard.triggers.counting import count_firing
from dashboard.triggers.models import Firing, Trigger
from harnessweaver import Labels
from harnessweaver.contract.base import Json
from harnessweaver.errors import IdempotencyConflict, PolicyDenied

# Of each outcome that started no run.
_KEPT = 100


def key_of(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()


def find_started(trigger: Trigger, key: str) -> Firing | None:
    return trigger.firings.filter(key=key, outcome=Firing.Outcome.STARTED).first()


def acting_as(trigger: Trigger) -> Actor:
    """Its principal, with their grants as they are now."""
    principal = Principal.objects.select_related("tenant", "user").get(pk=trigger.principal_id)
    return actor_if_enabled(principal)


def actor_if_enabled(principal: Principal) -> Actor:
    if not principal.is_active or (principal.user and not principal.user.is_active):
        raise PolicyDenied("The trigger's principal is disabled. Enable it, or choose another.")
    return actor_for_principal(principal)


async def start(trigger: Trigger, key: str, input: Json) -> Firing:
    """Raises whatever would refuse the principal the same run through the API."""
    actor = await in_database(acting_as, trigger)
    runtime = startable_task(actor, trigger.task, trigger.app).runtime
    from_outside = Labels(untrusted_seen=True, sources=(f"webhook:{trigger.public_id}",))
    try:
        run_id = await runtime.enqueue(
            trigger.task,
            input,
            principal=actor.principal,
            tenant=actor.tenant,
            # A caller's own keys start with their quoted id, which has no colon.
            idempotency_key=f"trigger:{trigger.public_id}/{key}",
            trigger=trigger.public_id,
            labels=None if trigger.is_schedule else from_outside,
        )
    except IdempotencyConflict:
        # It has been started already, from another body or before the trigger was changed.
        run_id = None
    return await in_database(record, trigger, key, Firing.Outcome.STARTED, run_id=run_id)


@transaction.atomic
def record(
    trigger: Trigger, key: str, outcome: str, reason: str = "", *, run_id: str | None = None
) -> Firing:
    """A later attempt replaces the record of an earlier one, unless that started a run."""
    fields = {"at": trigger.now(), "outcome": outcome, "reason": reason, "run_id": run_id}
    firing, is_new = Firing.objects.select_for_update().get_or_create(
        trigger=trigger, key=key, defaults=fields
    )
    is_repeat = not is_new and firing.outcome == Firing.Outcome.STARTED
    if not is_new and (firing.outcome != Firing.Outcome.STARTED or run_id):
        trigger.firings.filter(pk=firing.pk).update(**fields)
        firing.refresh_from_db()
    if not is_repeat:
        count_firing(trigger.app, trigger.kind, outcome)
    alike = trigger.firings.filter(outcome=outcome)
    if outcome == Firing.Outcome.STARTED and trigger.is_schedule:
        # A time never comes again, so its record can go once retention has taken its run.
        alike.filter(run=None).exclude(pk=firing.pk).delete()
    elif outcome != Firing.Outcome.STARTED:
        alike.filter(
            pk__in=list(alike.order_by("-at").values_list("pk", flat=True)[_KEPT:])
        ).delete()
    return firing
