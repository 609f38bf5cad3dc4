"""Reads and writes memory entries."""

import json
from datetime import datetime

from django.db.models import QuerySet

from dashboard.knowledge.audience import fingerprint
from dashboard.knowledge.models import MemoryEntry
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.ports import END_USER_MARK
from harnessweaver.ports import MemoryNamespace
from harnessweaver.providers.builtin.knowledge.memory import KEPT_AFTER_EXPIRY
from harnessweaver.support.jsonsafe import clean_text, to_json

# The readable names are indexed, and PostgreSQL limits the size of an index's rows.
_LONGEST_NAME = 300


def put(namespace: MemoryNamespace, key: str, value: Json, expires_at: datetime | None) -> None:
    own_task, _, end_user = namespace[2].partition(END_USER_MARK)
    names = (*namespace[:2], own_task)
    tenant, principal, task = (clean_text(name)[:_LONGEST_NAME] for name in names)
    entry = MemoryEntry(
        namespace=fingerprint(*namespace),
        slot=fingerprint(key),
        tenant=tenant,
        principal=principal,
        task=task,
        end_user=end_user,
        key=clean_text(key),
        value=json.dumps(to_json(value), ensure_ascii=False),
        expires_at=expires_at,
    )
    MemoryEntry.objects.bulk_create(
        [entry],
        update_conflicts=True,
        unique_fields=["namespace", "slot"],
        update_fields=["value", "expires_at"],
    )


def get(namespace: MemoryNamespace, key: str, now: datetime) -> Json:
    return _live(_entries_in(namespace).filter(slot=fingerprint(key)), now).get(clean_text(key))


def delete(namespace: MemoryNamespace, key: str) -> None:
    _entries_in(namespace).filter(slot=fingerprint(key)).delete()


def entries(namespace: MemoryNamespace, now: datetime) -> JsonObject:
    return _live(_entries_in(namespace), now)


def _entries_in(namespace: MemoryNamespace) -> QuerySet[MemoryEntry]:
    return MemoryEntry.objects.filter(namespace=fingerprint(*namespace))


def _live(held: QuerySet[MemoryEntry], now: datetime) -> JsonObject:
    rows = sorted(held.values_list("key", "value", "expires_at"), key=lambda row: row[0])
    stale = now - KEPT_AFTER_EXPIRY
    if any(expiry is not None and expiry <= stale for _, _, expiry in rows):
        held.filter(expires_at__lte=stale).delete()
    return {key: json.loads(value) for key, value, expiry in rows if expiry is None or now < expiry}
