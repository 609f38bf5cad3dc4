"""Audit entries for changes to ordinary rows, with their values before and after."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Model

from dashboard.audit.trail import record
from dashboard.core.accounts import Account, name_of

_LONGEST_VALUE = 1_000
_NOT_KEPT = "(not kept)"


@contextmanager
def audited_change(
    tenant: str, actor_id: str, row: Model, hidden: Collection[str] = ()
) -> Iterator[None]:
    """Record what the block does to the row, as `MODEL.created` or `MODEL.changed`."""
    with transaction.atomic():
        stored = None if row._state.adding else type(row)._base_manager.get(pk=row.pk)
        before, wording = (_values(stored), target_of(stored)) if stored else ({}, "")
        yield
        after = _values(row)
        changed = [name for name, value in after.items() if value != before.get(name)]
        if not changed:
            return
        details: dict[str, object] = {"after": _shown(after, changed, hidden)}
        if stored:
            details = {"before": _shown(before, changed, hidden), **details}
        if stored and wording != target_of(row):
            details["formerly"] = wording
        action = _action(row, "changed" if stored else "created")
        record(tenant, actor_id, action, target_of(row), details | row_details(row))


def record_deletion(
    tenant: str, actor_id: str, row: Model, hidden: Collection[str], more: Mapping[str, object]
) -> None:
    values = _values(row)
    details = {"before": {**_shown(values, values, hidden), **more}}
    record(tenant, actor_id, _action(row, "deleted"), target_of(row), details | row_details(row))


def target_of(row: Model) -> str:
    """Erasure finds an account's entries by its name, whatever a project's `__str__` says."""
    return name_of(row) if isinstance(row, Account) else str(row)


def row_details(row: Model) -> dict[str, object]:
    """Names the row for good, where an entry's target doesn't: a grant's wording can change."""
    has_fixed_target = _subject(row) in ("account", "api_key", "principal", "request", "run")
    return {} if has_fixed_target else {"row": f"{_subject(row)}:{row.pk}"}


def _action(row: Model, verb: str) -> str:
    return f"{_subject(row)}.{verb}"


def _subject(row: Model) -> str:
    subject = "account" if isinstance(row, Account) else str(row._meta.verbose_name)
    return subject.lower().replace(" ", "_")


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
