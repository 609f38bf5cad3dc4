"""A key for an agent: its service account, that account's grant and the key, in one step."""

from django.db import transaction

from dashboard.runs.tasks import ServedTask
from dashboard.tenancy.access import Action, Actor, allows
from dashboard.tenancy.actors import actor_for_principal
from dashboard.tenancy.editing import check, create_principal, save_audited
from dashboard.tenancy.keys import issue_key
from dashboard.tenancy.managed import managed
from dashboard.tenancy.models import ApiKey, Grant, Principal
from harnessweaver.errors import ValidationFailed

_LABEL_LENGTH = 100


@transaction.atomic
def issue_agent_key(actor: Actor, gateway: ServedTask, name: str) -> tuple[ApiKey, str]:
    """Returns the key and its secret. A name that is new becomes a service account."""
    principal = managed(actor, Principal).filter(name=name).first()
    if principal is None:
        principal = create_principal(actor, name, (), {"kind": Principal.Kind.SERVICE})
    _check_only_runs(principal)
    if not allows(actor_for_principal(principal), Action.RUN, gateway.name):
        to_run = {"action": Action.RUN.value, "tasks": gateway.name}
        save_audited(actor, Grant(tenant=principal.tenant, principal=principal, **to_run))
    label = f"Gateway {gateway.app}/{gateway.name}"
    key = ApiKey(principal=principal, label=label[:_LABEL_LENGTH])
    check(key, exclude=["prefix", "digest"])
    return key, issue_key(key, by=actor.id)


def _check_only_runs(principal: Principal) -> None:
    """A key acts as its principal, so a slip of the name could let an agent approve payments."""
    if principal.kind != Principal.Kind.SERVICE:
        raise ValidationFailed(
            f"{principal.name} is a person, and the agent would act as them. Choose another name."
        )
    if not principal.is_enabled:
        raise ValidationFailed(f"{principal.name} is disabled. Enable it, or choose another name.")
    held = {permit.action for permit in actor_for_principal(principal).grants} - {Action.RUN}
    if held:
        raise ValidationFailed(
            f"{principal.name} may also {' and '.join(sorted(held))}, and so could the agent. "
            "Choose another name, or make its key under API keys in the admin."
        )
