"""Appending to a tenant's audit chain."""

import json
from collections.abc import Mapping

from django.utils import timezone

from dashboard.audit.chain import GENESIS, Link, new_seals
from dashboard.core.sql import Sql, Transaction, transaction
from harnessweaver.support.jsonsafe import to_json

# The chain of what belongs to no tenant: accounts, the baseline and shared profiles.
INSTALLATION = "*"
COMMAND_LINE = "(command line)"

_TAKE_NEXT_PLACE = f"""
    INSERT INTO audit_chain (tenant, seq, hash) VALUES (:tenant, 1, '{GENESIS}')
    ON CONFLICT (tenant) DO UPDATE SET seq = audit_chain.seq + 1
    RETURNING seq, hash
"""
_MOVE_HEAD = "UPDATE audit_chain SET hash = :hash WHERE tenant = :tenant"
_as_text = json.JSONEncoder(ensure_ascii=False).encode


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
    with transaction() as current:
        record_in(current, tenant, actor_id, action, target, details or {})


def record_in(
    current: Transaction,
    tenant: str,
    actor_id: str,
    action: str,
    target: str,
    details: Mapping[str, object],
) -> None:
    """Append an entry at the end of a transaction of hand-written SQL."""
    current.write_last(tenant, lambda sql: _append(sql, tenant, actor_id, action, target, details))


def _append(
    sql: Sql, tenant: str, actor_id: str, action: str, target: str, details: Mapping[str, object]
) -> None:
    actor_id, target, safe_details = to_json([actor_id, target, details])
    seq, previous = sql.one(_TAKE_NEXT_PLACE, tenant=tenant)
    at = timezone.now().isoformat(timespec="microseconds")
    link = Link(tenant, seq, at, action, actor_id, target, _as_text(safe_details), new_seals())
    head = link.hash_after(previous)
    sql.insert("audit_entry", {**link._asdict(), "hash": head})
    sql.send(_MOVE_HEAD, hash=head, tenant=tenant)
