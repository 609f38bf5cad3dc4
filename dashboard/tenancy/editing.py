"""Changes through the API, with the same checks and audit entries as the admin's forms."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Model

from dashboard.audit.changes import audited_change, record_deletion
from dashboard.tenancy.access import Actor, Row
from dashboard.tenancy.administrators import keeping_administrators
from dashboard.tenancy.managed import managed, managed_tenant, only
from dashboard.tenancy.models import Principal, Role
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.support.problems import suggest

# The tenant reads the audit trail, and only superusers may see which account a principal has.
UNAUDITED_OF_PRINCIPAL = ("user",)


def check(row: Model, *, exclude: Collection[str] = ()) -> None:
    """Raises ValidationFailed, with each field that the model refuses."""
    try:
        row.full_clean(exclude=exclude)
    except ValidationError as error:
        names = {NON_FIELD_ERRORS: [], "name": ["id" if isinstance(row, Principal) else "name"]}
        errors = [
            {"path": names.get(field, [field]), "message": messages[0]}
            for field, messages in error.message_dict.items()
        ]
        said = " ".join(": ".join([*each["path"], str(each["message"])]) for each in errors)
        raise ValidationFailed(said, errors=errors) from None


def save_audited(actor: Actor, row: Row) -> Row:
    with _saved(actor, row):
        return row


def delete_audited(actor: Actor, row: Model) -> None:
    with keeping_administrators(actor):
        record_and_delete(actor, row)


def record_and_delete(actor: Actor, row: Model, hidden: Collection[str] = ()) -> None:
    """What goes with a role is recorded too: each of its grants, and who held it."""
    lost_by = {}
    if isinstance(row, Role):
        for grant in row.grants.all():
            record_and_delete(actor, grant)
        lost_by["principals"] = [member.name for member in row.principals.all()]
    record_deletion(actor.tenant, actor.id, row, hidden, lost_by)
    row.delete()


def create_principal(
    actor: Actor, name: str, roles: Collection[str], fields: Mapping[str, object]
) -> Principal:
    principal = Principal(tenant=managed_tenant(actor), name=name, **fields)
    return _save_principal(actor, principal, roles)


@transaction.atomic
def change_principal(
    actor: Actor, name: str, roles: Collection[str] | None, fields: Mapping[str, object]
) -> Principal:
    """With None for `roles`, they stay as they are."""
    principal = only(managed(actor, Principal).filter(name=name), to_change=True)
    if principal.is_erased:
        raise ValidationFailed("This principal has been erased, and can't be changed.")
    for field, value in fields.items():
        setattr(principal, field, value)
    with keeping_administrators(actor):
        return _save_principal(actor, principal, roles)


def _save_principal(actor: Actor, principal: Principal, roles: Collection[str] | None) -> Principal:
    known = {role.name: role for role in managed(actor, Role)}
    if unknown := [name for name in roles or () if name not in known]:
        message = f"This tenant has no role {unknown[0][:100]!r}.{suggest(unknown[0], known)}"
        raise ValidationFailed(message, errors=[{"path": ["roles"], "message": message}])
    with _saved(actor, principal, UNAUDITED_OF_PRINCIPAL):
        if roles is not None:
            principal.roles.set(known[name] for name in roles)
    return principal


@contextmanager
def _saved(actor: Actor, row: Model, hidden: Collection[str] = ()) -> Iterator[None]:
    """What the block changes belongs to the same transaction and audit entry."""
    check(row)
    try:
        with audited_change(actor.tenant, actor.id, row, hidden):
            row.save()
            yield
    except IntegrityError:
        raise ValidationFailed("Someone has just made a change that clashes. Try again.") from None
