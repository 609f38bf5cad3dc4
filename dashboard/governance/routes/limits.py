from decimal import Decimal

from ninja import Query, Router, Status
from pydantic import Field

from dashboard.core.api.rows import Deleted, Page, RowPaging, page_of
from dashboard.core.api.shapes import Body, answers
from dashboard.core.database import in_database
from dashboard.governance import limits
from dashboard.governance.models import Period, SpendLimit
from dashboard.tenancy.actors import ActorRequest
from dashboard.tenancy.managed import managed_principal_named

router = Router(tags=["Administration"])


class NewLimit(Body):
    period: Period
    scope: SpendLimit.Scope = Field(
        SpendLimit.Scope.TENANT, description="The whole tenant, each principal, or one."
    )
    principal: str | None = Field(None, description="With the scope `one`.")
    max_usd: Decimal | None = None
    max_tokens: int | None = None
    is_locked: bool = Field(False, description="Takes a superuser's session, as does deleting it.")


class LimitView(NewLimit):
    id: int


@router.get("/limits", response=answers(Page[LimitView]))
async def list_limits(request: ActorRequest, paging: Query[RowPaging]) -> Page[LimitView]:
    return await page_of(limits.managed_limits(request.actor), paging, _view)


@router.post("/limits", response=answers(LimitView, 413, status=201))
async def add_limit(request: ActorRequest, body: NewLimit) -> Status[LimitView]:
    """What the period has cost so far counts. To change a limit, add the new one first."""
    limit = SpendLimit(**body.model_dump(exclude={"principal"}))
    if body.principal is not None:
        limit.principal = await in_database(managed_principal_named, request.actor, body.principal)
    return Status(201, _view(await in_database(limits.add_limit, request.actor, limit)))


@router.post("/limits/{limit_id}/delete", response=answers(Deleted))
async def delete_limit(request: ActorRequest, limit_id: int) -> Deleted:
    await in_database(limits.delete_limit, request.actor, limit_id)
    return Deleted()


def _view(limit: SpendLimit) -> LimitView:
    values = {name: getattr(limit, name) for name in LimitView.model_fields}
    return LimitView.model_validate(
        values | {"principal": limit.principal and limit.principal.name}
    )
