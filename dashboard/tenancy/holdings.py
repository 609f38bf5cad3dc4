"""What a key stands for and what a principal holds, in hand-written SQL.

Every gateway call reads this afresh, so that a revocation takes effect at once. Through the ORM
that would cost more than the call's run.
"""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from django.db import connection
from django.utils import timezone

from dashboard.core.accounts import TABLE
from dashboard.core.sql import Sql
from dashboard.tenancy.access import Action, Permit
from dashboard.tenancy.models import ApiKey
from harnessweaver.contract.base import JsonObject

# A key's last use is saved only this often, or every API call would be a write.
_LAST_USE_PRECISION = timedelta(minutes=1)

# A row for each of the principal's roles with each grant, which is that role's or their own.
_HELD = "role.name, permit.id, action, tasks, permit.role_id IS NOT NULL"
_JOIN_HELD = """
    LEFT JOIN tenancy_principal_roles member ON member.principal_id = principal.id
    LEFT JOIN tenancy_role role ON role.id = member.role_id
    LEFT JOIN tenancy_grant permit ON permit.principal_id = principal.id OR permit.role_id = role.id
"""
_OF_PRINCIPAL = f"""
    SELECT {_HELD} FROM tenancy_principal principal {_JOIN_HELD}
    WHERE principal.id = :principal ORDER BY role.name
"""
# The same conditions as `ApiKey.works`.
_OF_WORKING_KEY = f"""
    SELECT apikey.id, last_used_at IS NULL OR last_used_at < :stale, CAST(attrs AS TEXT),
        principal.name, display_name, slug, tenant.name, {_HELD}
    FROM tenancy_apikey apikey
        JOIN tenancy_principal principal ON principal.id = apikey.principal_id
        JOIN tenancy_tenant tenant ON tenant.id = principal.tenant_id
        {_JOIN_HELD}
    WHERE apikey.COLUMN = :value AND revoked_at IS NULL
        AND (expires_at IS NULL OR expires_at > :now)
        AND principal.is_active AND (user_id IS NULL OR (
            SELECT {TABLE.is_active} FROM {TABLE.name} account
            WHERE account.{TABLE.key} = principal.user_id
        ))
    ORDER BY role.name
"""


class Holdings(NamedTuple):
    roles: tuple[str, ...]
    grants: tuple[Permit, ...]


class Holder(NamedTuple):
    """A principal, with their tenant."""

    attrs: JsonObject
    name: str
    display_name: str
    tenant: str
    tenant_name: str
    holdings: Holdings


def working_key(column: Literal["digest", "id"], value: str | int) -> tuple[int, Holder] | None:
    """The key's id and its holder, in one query. This counts as a use of the key."""
    now = timezone.now()
    with connection.wrap_database_errors:
        sql = Sql()
        moments = {"now": sql.moment(now), "stale": sql.moment(now - _LAST_USE_PRECISION)}
        rows = sql.all(_OF_WORKING_KEY.replace("COLUMN", column), value=value, **moments)
    if not rows:
        return None
    key_id, is_stale, attrs, name, display_name, tenant, tenant_name, *_ = rows[0]
    if is_stale:
        ApiKey.objects.filter(pk=key_id).update(last_used_at=now)
    holdings = _holdings_in(rows)
    return key_id, Holder(json.loads(attrs), name, display_name, tenant, tenant_name, holdings)


def holdings_of(principal_id: int) -> Holdings:
    with connection.wrap_database_errors:
        return _holdings_in(Sql().all(_OF_PRINCIPAL, principal=principal_id))


def _holdings_in(rows: Sequence[Any]) -> Holdings:
    """From rows that end with the columns in `_HELD`. Grants come oldest first."""
    roles, grants = [], {}
    for *_, role, grant_id, action, tasks, is_the_roles in rows:
        if role is not None and role not in roles:
            roles.append(role)
        if grant_id is not None:
            grants[grant_id] = Permit(Action(action), tasks, role if is_the_roles else None)
    return Holdings(tuple(roles), tuple(grants[grant_id] for grant_id in sorted(grants)))
