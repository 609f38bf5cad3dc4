"""Audit entries for changes to ordinary rows, with their values before and after."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model

from dashboard.audit.trail import record

_LONGEST_VALUE = 1_000
_NOT_KEPT = "(not kept)"


@contextmanager
def audited_change(
    tenant: str, actor_id: str, row: Model, hidden: Collection[str] = ()
) -> Iterator[None]:
    """Record what the block does to the row, as `MODEL.created` or `MODEL.changed`."""
    with transaction.atomic():
        stored = None if row._state.adding else type(row)._base_manager.get(pk=row.pk)
        before = _values(stored) if stored else {}
        yield
        after = _values(row)
        changed = [name for name, value in after.items() if value != before.get(name)]
        if not changed:
            return
        details = {"after": _shown(after, changed, hidden)}
        if stored:
            details = {"before": _shown(before, changed, hidden), **details}
        record(
            tenant, actor_id, _action(row, "changed" if stored else "created"), str(row), details
        )


def record_deletion(tenant: str, actor_id: str, row: Model, hidden: Collection[str] = ()) -> None:
    values = _values(row)
    details = {"before": _shown(values, values, hidden)}
    record(tenant, actor_id, _action(row, "deleted"), str(row), details)


def _action(row: Model, verb: str) -> str:
    subject = "account" if isinstance(row, User) else str(row._meta.verbose_name)
    return f"{subject.lower().replace(' ', '_')}.{verb}"


def _values(row: Model) -> dict[str, object]:
    values: dict[str, object] = {}
    for field in row._meta.fields:
        if field.editable and not field.primary_key and field.name != "tenant":
            value = getattr(row, field.name)
            values[field.name] = str(value) if isinstance(value, Model) else value
    for relation in row._meta.many_to_many:
        values[relation.name] = sorted(map(str, getattr(row, relation.name).all()))
    return values


def _shown(
    values: dict[str, object], names: Collection[str], hidden: Collection[str]
) -> dict[str, object]:
    return {
        name: _NOT_KEPT
        if name in hidden or len(str(values[name])) > _LONGEST_VALUE
        else values[name]
        for name in names
    }
