"""What a key stands for and what a principal holds, in hand-written SQL.

Every gateway call reads this afresh, so that a revocation takes effect at once. Through the ORM
that would cost more than the call's run.
"""

import json
from datetime import timedelta
from typing import Literal, NamedTuple

from django.db import connection
from django.utils import timezone

from dashboard.core.accounts import TABLE
from dashboard.core.sql import Sql
from dashboard.tenancy.access import Action, Permit
from dashboard.tenancy.models import ApiKey
from harnessweaver.contract.base import JsonObject

# A key's last use is saved only this often, or every API call would be a write.
_LAST_USE_PRECISION = timedelta(minutes=1)

# The same conditions as `ApiKey.works`.
_WORKING_KEY = f"""
    SELECT apikey.id, last_used_at IS NULL OR last_used_at < :stale, CAST(attrs AS TEXT),
        principal.id, principal.name, display_name, slug, tenant.name
    FROM tenancy_apikey apikey
        JOIN tenancy_principal principal ON principal.id = principal_id
        JOIN tenancy_tenant tenant ON tenant.id = tenant_id
    WHERE apikey.COLUMN = :value AND revoked_at IS NULL
        AND (expires_at IS NULL OR expires_at > :now)
        AND principal.is_active AND (user_id IS NULL OR (
            SELECT {TABLE.is_active} FROM {TABLE.name} account
            WHERE account.{TABLE.key} = principal.user_id
        ))
"""
_ROLE_IDS = "SELECT role_id FROM tenancy_principal_roles WHERE principal_id = :principal"
_ROLES = f"SELECT id, name FROM tenancy_role WHERE id IN ({_ROLE_IDS}) ORDER BY name"
_GRANTS = f"""
    SELECT action, tasks, role_id FROM tenancy_grant
    WHERE principal_id = :principal OR role_id IN ({_ROLE_IDS}) ORDER BY id
"""


class Holder(NamedTuple):
    """A principal, with their tenant."""

    attrs: JsonObject
    pk: int
    name: str
    display_name: str
    tenant: str
    tenant_name: str


def working_key(column: Literal["digest", "id"], value: str | int) -> tuple[int, Holder] | None:
    """The key's id and its holder. This counts as a use of the key."""
    now = timezone.now()
    with connection.wrap_database_errors:
        sql = Sql()
        moments = {"now": sql.moment(now), "stale": sql.moment(now - _LAST_USE_PRECISION)}
        row = sql.one(_WORKING_KEY.replace("COLUMN", column), value=value, **moments)
    if row is None:
        return None
    key_id, is_stale, attrs, *holder = row
    if is_stale:
        ApiKey.objects.filter(pk=key_id).update(last_used_at=now)
    return key_id, Holder(json.loads(attrs), *holder)


def roles_and_grants(holder: Holder) -> tuple[tuple[str, ...], tuple[Permit, ...]]:
    with connection.wrap_database_errors:
        sql = Sql()
        roles = dict(sql.all(_ROLES, principal=holder.pk))
        held = sql.all(_GRANTS, principal=holder.pk)
    grants = tuple(Permit(Action(action), tasks, roles.get(role)) for action, tasks, role in held)
    return tuple(roles.values()), grants
