"""The statements that add a link to a chain. Callers use `dashboard.audit.trail`."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from django.utils import timezone

from dashboard.audit.chain import GENESIS, Link, new_seals
from harnessweaver.support.jsonsafe import to_json

if TYPE_CHECKING:
    from dashboard.store.sql import Sql

_TAKE_NEXT_PLACE = f"""
    INSERT INTO audit_chain (tenant, seq, hash) VALUES (:tenant, 1, '{GENESIS}')
    ON CONFLICT (tenant) DO UPDATE SET seq = audit_chain.seq + 1
    RETURNING seq, hash
"""
_MOVE_HEAD = "UPDATE audit_chain SET hash = :hash WHERE tenant = :tenant"
_as_text = json.JSONEncoder(ensure_ascii=False).encode


def append(
    sql: "Sql", tenant: str, actor_id: str, action: str, target: str, details: Mapping[str, object]
) -> None:
    actor_id, target, safe_details = to_json([actor_id, target, details])
    seq, previous = sql.one(_TAKE_NEXT_PLACE, tenant=tenant)
    at = timezone.now().isoformat(timespec="microseconds")
    link = Link(tenant, seq, at, action, actor_id, target, _as_text(safe_details), new_seals())
    head = link.hash_after(previous)
    sql.insert("audit_entry", {**link._asdict(), "hash": head})
    sql.send(_MOVE_HEAD, hash=head, tenant=tenant)
