"""What a principal may do, and why."""

from dataclasses import dataclass

from dashboard.core.served import served_task_names
from dashboard.tenancy.access import TASK_ACTIONS, Action, Actor, why_allowed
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
    tasks = {
        name: {
            action: None if disabled else why_allowed(subject, action, name)
            for action in TASK_ACTIONS
        }
        for name in ([task] if task else served_task_names())
    }
    return Explanation(subject, disabled, tasks)


def explain_principal(principal: Principal, task: str | None = None) -> Explanation:
    """As they would be once signed in, so with a superuser's powers if they have them."""
    account = principal.user
    subject = actor_for_user(account, principal.tenant.slug) if account else None
    if subject is None or subject.id != principal.name:
        subject = actor_for_principal(principal)
    return explain(subject, task, disabled=not principal.is_enabled)
