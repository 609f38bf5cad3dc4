"""Appending to a tenant's audit chain."""

import json
from collections.abc import Mapping

from django.db import connection, transaction
from django.utils import timezone

from dashboard.audit.chain import GENESIS, Link, new_seals
from harnessweaver.support.jsonsafe import to_json

# The chain of what belongs to no tenant: accounts, the baseline and shared profiles.
INSTALLATION = "*"
COMMAND_LINE = "(command line)"

_TAKE_NEXT_PLACE = """
    INSERT INTO audit_chain (tenant, seq, hash) VALUES (%s, 1, %s)
    ON CONFLICT (tenant) DO UPDATE SET seq = audit_chain.seq + 1
    RETURNING seq, hash
"""
_APPEND = f"""
    INSERT INTO audit_entry ({", ".join(Link._fields)})
    VALUES ({", ".join(["%s"] * len(Link._fields))})
"""
_MOVE_HEAD = "UPDATE audit_chain SET hash = %s WHERE tenant = %s"


def record(
    tenant: str,
    actor_id: str,
    action: str,
    target: str,
    details: Mapping[str, object] | None = None,
) -> None:
    """Append an entry, in the caller's transaction if there is one.

    The chain stays locked until that transaction ends. So call this late, and where one
    transaction writes to several chains, go through the tenants in sorted order.
    """
    actor_id, target, safe_details = to_json([actor_id, target, dict(details or {})])
    text = json.dumps(safe_details, ensure_ascii=False)
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        cursor.execute(_TAKE_NEXT_PLACE, (tenant, GENESIS))
        seq, previous = cursor.fetchone()
        at = timezone.now().isoformat(timespec="microseconds")
        link = Link(tenant, seq, at, action, actor_id, target, text, new_seals())
        link = link._replace(hash=link.hash_after(previous))
        cursor.execute(_APPEND, tuple(link))
        cursor.execute(_MOVE_HEAD, (link.hash, tenant))
