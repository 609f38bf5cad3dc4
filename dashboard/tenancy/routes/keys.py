from datetime import UTC, datetime

from ninja import Query, Router, Status
from pydantic import AwareDatetime, BaseModel, Field

from dashboard.core.api.rows import Page, RowPaging, page_of
from dashboard.core.api.shapes import Body, answers
from dashboard.core.database import in_database
from dashboard.tenancy import keys
from dashboard.tenancy.actors import ActorRequest
from dashboard.tenancy.editing import check
from dashboard.tenancy.managed import managed_key, managed_keys, managed_principal_named
from dashboard.tenancy.models import ApiKey

router = Router(tags=["People and access"])

# A later date could overflow Python's year 9999 when it is converted to UTC.
_LATEST_EXPIRY = datetime(9999, 1, 1, tzinfo=UTC)


class NewKey(Body):
    principal: str
    label: str = Field("", description="Where the key is used.")
    expires_at: AwareDatetime | None = Field(None, le=_LATEST_EXPIRY)


class KeyView(BaseModel):
    id: int
    principal: str
    label: str
    prefix: str = Field(description="The key's first characters.")
    status: str = Field(
        description="`active`, `expired`, `revoked`, or `disabled` while its principal is."
    )
    created_at: AwareDatetime
    expires_at: AwareDatetime | None
    last_used_at: AwareDatetime | None


class IssuedKey(KeyView):
    key: str = Field(description="It is never shown again.")


@router.get("/keys", response=answers(Page[KeyView]))
async def list_keys(
    request: ActorRequest, paging: Query[RowPaging], principal: str | None = None
) -> Page[KeyView]:
    wanted = {} if principal is None else {"principal__name": principal}
    return await page_of(managed_keys(request.actor).filter(**wanted), paging, _view)


@router.post("/keys", response=answers(IssuedKey, 413, status=201))
async def add_key(request: ActorRequest, body: NewKey) -> Status[IssuedKey]:
    """The key acts as its principal, with their roles and grants."""
    principal = await in_database(managed_principal_named, request.actor, body.principal)
    key = ApiKey(principal=principal, label=body.label, expires_at=body.expires_at)
    await in_database(check, key, exclude=["prefix", "digest"])
    secret = await in_database(keys.issue_key, key, by=request.actor.id)
    return Status(201, IssuedKey(**dict(_view(key)), key=secret))


@router.post("/keys/{key_id}/revoke", response=answers(KeyView))
async def revoke_key(request: ActorRequest, key_id: int) -> KeyView:
    """Revoking a revoked key changes nothing."""
    key = await in_database(managed_key, request.actor, key_id)
    await in_database(keys.revoke_key, key, by=request.actor.id)
    return _view(await in_database(managed_key, request.actor, key_id))


def _view(key: ApiKey) -> KeyView:
    derived = {"principal": key.principal.name, "status": key.status}
    return KeyView.model_validate(vars(key) | derived)
