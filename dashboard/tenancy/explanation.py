"""What a principal may do, and why."""

from dataclasses import dataclass

from dashboard.core.served import runtimes
from dashboard.tenancy.access import Action, Actor, why_allowed
from dashboard.tenancy.actors import actor_for_principal, actor_for_user
from dashboard.tenancy.models import Principal


@dataclass(frozen=True, slots=True)
class Explanation:
    subject: Actor
    disabled: bool
    # For each task and action, the reason that allows it, or None.
    tasks: dict[str, dict[Action, str | None]]


def explain(subject: Actor, task: str | None = None, *, disabled: bool = False) -> Explanation:
    """For one task of any name, or else for every served task."""
    served = sorted({name for runtime in runtimes().values() for name in runtime.spec.tasks})
    tasks = {
        name: {
            action: None if disabled else why_allowed(subject, action, name) for action in Action
        }
        for name in ([task] if task else served)
    }
    return Explanation(subject, disabled, tasks)


def explain_principal(principal: Principal, task: str | None = None) -> Explanation:
    """As they would be once signed in, so with a superuser's powers if they have them."""
    account = principal.user
    subject = actor_for_user(account, principal.tenant.slug) if account else None
    if subject is None or subject.id != principal.name:
        subject = actor_for_principal(principal)
    is_active = principal.is_active and (account is None or account.is_active)
    return explain(subject, task, disabled=not is_active)
