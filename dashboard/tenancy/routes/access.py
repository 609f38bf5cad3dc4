"""What a principal may do."""

from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.core.api.shapes import answers
from dashboard.core.database import in_database
from dashboard.tenancy.access import Action, Permit
from dashboard.tenancy.actors import ActorRequest
from dashboard.tenancy.explanation import explain, explain_principal
from dashboard.tenancy.managed import managed_principal_named
from harnessweaver import Principal

router = Router(tags=["Administration"])


class AccessQuestion(BaseModel):
    principal: str | None = Field(None, description="Someone else's id; for administrators.")
    task: str | None = Field(None, max_length=200, description="By default, every served task.")


class AccessView(BaseModel):
    principal: Principal
    disabled: bool
    grants: tuple[Permit, ...]
    tasks: dict[str, dict[Action, str | None]] = Field(
        description="For each task and action, the reason that allows it, or null."
    )


@router.get("/access", response=answers(AccessView))
async def explain_access(request: ActorRequest, asked: Query[AccessQuestion]) -> AccessView:
    """What the caller, or another principal, may do, and why."""
    if asked.principal is None:
        found = explain(request.actor, asked.task)
    else:
        principal = await in_database(managed_principal_named, request.actor, asked.principal)
        found = await in_database(explain_principal, principal, asked.task)
    return AccessView(
        principal=found.subject.principal,
        disabled=found.disabled,
        grants=found.subject.grants,
        tasks=found.tasks,
    )
