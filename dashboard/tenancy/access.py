"""Who may do what. Pages, the API, the admin and websockets all ask here."""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import TypeVar

from django.db.models import Model, Q, QuerySet

from harnessweaver.contract.envelope import Principal
from harnessweaver.contract.errors import PolicyDenied

EVERY_TASK = "*"
# In a tenant where a superuser has no principal, their id is this prefix and their username.
VISITOR_PREFIX = "superuser:"
_STARTED_BY_COLUMNS = ("principal", "requested_by")

Row = TypeVar("Row", bound=Model)


class Action(StrEnum):
    RUN = auto()
    VIEW = auto()
    APPROVE = auto()
    MANAGE = auto()
    # Reading the audit trail. It concerns the whole tenant, so it is granted only on `*`.
    AUDIT = auto()


TASK_ACTIONS = (Action.RUN, Action.VIEW, Action.APPROVE, Action.MANAGE)


@dataclass(frozen=True, slots=True)
class Permit:
    """A grant as an actor holds it: through `role`, or directly if that is None."""

    action: Action
    tasks: str
    role: str | None = None

    @property
    def regex(self) -> str:
        """The task pattern as a regular expression that both Python and PostgreSQL understand."""
        return f"^{'.*'.join(map(re.escape, self.tasks.split('*')))}$"

    def covers(self, task: str | None) -> bool:
        if self.tasks == EVERY_TASK:
            return True
        return task is not None and re.match(self.regex, task) is not None


@dataclass(frozen=True, slots=True)
class Actor:
    """A principal in a tenant, as things stood when the snapshot was taken."""

    tenant: str
    principal: Principal
    display_name: str = ""
    tenant_name: str = ""
    # The account, for someone who signed in.
    username: str = ""
    is_superuser: bool = False
    grants: tuple[Permit, ...] = ()
    # The key or session that signed in, from which `refreshed` rebuilds the snapshot.
    key_id: int | None = None
    session_key: str | None = field(default=None, repr=False)

    @property
    def id(self) -> str:
        return self.principal.id

    def id_in(self, tenant: str) -> str:
        """The id to record in that tenant.

        Outside the actor's own tenant, their id could be someone else's.
        """
        return self.id if tenant == self.tenant else f"{VISITOR_PREFIX}{self.username}"

    def viewing_what_they_approve(self) -> "Actor":
        """For filtering what an approver reads in order to answer: requests and escalations."""
        approving = (permit for permit in self.grants if permit.action == Action.APPROVE)
        viewing = (replace(permit, action=Action.VIEW) for permit in approving)
        return replace(self, grants=(*self.grants, *viewing))

    @property
    def is_admin(self) -> bool:
        return allows(self, Action.MANAGE, None)

    @property
    def may_audit(self) -> bool:
        return self.is_admin or allows(self, Action.AUDIT, None)


def why_allowed(
    actor: Actor, action: Action, task: str | None, *, started_by: str | None = None
) -> str | None:
    """The first reason to allow the action, or None to deny it.

    A task of None stands for the tenant as a whole and for runs without a task, and takes a
    grant on `*`.
    """
    for permit in actor.grants:
        if permit.action == action and permit.covers(task):
            holder = f"Role {permit.role}" if permit.role else "Own grant"
            return f"{holder}: {action} on {permit.tasks}"
    if actor.is_superuser:
        return "Superuser"
    if action == Action.VIEW and started_by == actor.id:
        return "Started the run"
    return None


def allows(
    actor: Actor, action: Action, task: str | None, *, started_by: str | None = None
) -> bool:
    return why_allowed(actor, action, task, started_by=started_by) is not None


def allows_any(actor: Actor, action: Action) -> bool:
    """Whether the action is allowed on some task; for deciding which links to show."""
    return actor.is_superuser or any(permit.action == action for permit in actor.grants)


def require(
    actor: Actor, action: Action, task: str | None, *, started_by: str | None = None
) -> None:
    if not allows(actor, action, task, started_by=started_by):
        subject = "every task" if task is None else f"the task {task}"
        raise PolicyDenied(
            f"This needs a grant of {action} on {subject}, which {actor.id} doesn't have. "
            "An administrator of the tenant can give it.",
            action=str(action),
        )


def visible(actor: Actor, action: Action, queryset: QuerySet[Row]) -> QuerySet[Row]:
    """`allows` as a filter, for rows with `tenant` and `task` columns."""
    queryset = queryset.filter(Q(tenant=actor.tenant))
    if allows(actor, action, None):
        return queryset
    allowed = Q(pk__in=[])
    for permit in actor.grants:
        if permit.action == action:
            allowed |= Q(task__regex=permit.regex) if "*" in permit.tasks else Q(task=permit.tasks)
    if action == Action.VIEW:
        for column in queryset.model._meta.fields:
            if column.name in _STARTED_BY_COLUMNS:
                allowed |= Q((column.name, actor.id))
    return queryset.filter(allowed)
