"""Adding principals and accounts from trusted code: the command line, the demo and tests."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Model

from dashboard.audit.changes import row_details
from dashboard.audit.trail import COMMAND_LINE, INSTALLATION, record
from dashboard.core.accounts import (
    EMAIL_FIELD,
    NAME_FIELD,
    Account,
    account_named,
    email_of,
    name_of,
)
from dashboard.tenancy.access import EVERY_TASK
from dashboard.tenancy.models import Grant, Principal, Role, Tenant

Row = TypeVar("Row", Tenant, Principal, Role, Grant)


@transaction.atomic
def add_principal(
    tenant: str,
    name: str,
    *,
    roles: Iterable[str] = (),
    allow: Iterable[str] = (),
    attrs: Mapping[str, object] | None = None,
    display_name: str = "",
    account: Account | None = None,
) -> Principal:
    """Create whatever is new and add to the rest, so running it again changes nothing.

    Each of `allow` is an action, or `action:pattern`. Raises Django's ValidationError.
    """
    home = _get_or_add(Tenant(slug=tenant, name=tenant), tenant, "slug")
    kind = Principal.Kind.PERSON if account else Principal.Kind.SERVICE
    principal = _get_or_add(Principal(tenant=home, name=name, kind=kind), tenant, "tenant", "name")
    before = _state(principal)
    principal.display_name = display_name or principal.display_name
    principal.attrs = {**principal.attrs, **(attrs or {})}
    if account:
        principal.user, principal.kind = account, kind
    principal.full_clean()
    principal.save()
    for role in roles:
        principal.roles.add(_get_or_add(Role(tenant=home, name=role), tenant, "tenant", "name"))
    if (after := _state(principal)) != before:
        record(tenant, COMMAND_LINE, "principal.changed", name, {"before": before, "after": after})
    for action, _, tasks in (entry.partition(":") for entry in allow):
        grant = Grant(tenant=home, principal=principal, action=action, tasks=tasks or EVERY_TASK)
        grant.clean()
        _get_or_add(grant, tenant, "principal", "action", "tasks")
    return principal


@transaction.atomic
def add_account(
    username: str, *, password: str | None = None, email: str = "", superuser: bool = False
) -> Account:
    """Create an account, or change in an existing one only what is given."""
    user = account_named(username) or new_account(username)
    action = "account.created" if user._state.adding else "account.changed"
    if password is not None:
        user.set_password(password)
    if email and NAME_FIELD == EMAIL_FIELD and email != username:
        raise ValidationError(
            f"An account's name is its address here, so it can't be both {username} and {email}."
        )
    if email:
        if EMAIL_FIELD is None:
            raise ValidationError(f"{Account._meta.label} has no field for an email address.")
        setattr(user, EMAIL_FIELD, email)
    user.is_superuser |= superuser
    save_account(user)
    details = {"superuser": user.is_superuser, "password_set": password is not None}
    record(INSTALLATION, COMMAND_LINE, action, name_of(user), details)
    return user


def new_account(name: str, email: str = "") -> Account:
    """Not yet saved, and with no password."""
    address = {EMAIL_FIELD: email} if EMAIL_FIELD and email else {}
    account = Account(**address | {NAME_FIELD: name})
    account.set_unusable_password()
    return account


def save_account(account: Account) -> None:
    """Raises ValidationError. A project's own fields are left as they are, or as they default."""
    given = {NAME_FIELD, EMAIL_FIELD} if email_of(account) else {NAME_FIELD}
    _check(account, exclude=[each.name for each in Account._meta.fields if each.name not in given])
    try:
        with transaction.atomic():
            account.save()
    except IntegrityError:
        raise ValidationError(
            f"The account {name_of(account)} can't be saved: {Account._meta.label} needs more "
            "than a name and an address, or another account has the same. Make it on the Accounts "
            "page or with `python -m django createsuperuser`, and then name it with --username."
        ) from None


def _get_or_add(row: Row, tenant: str, *identity: str) -> Row:
    _check(row)
    same = {field: getattr(row, field) for field in identity}
    if existing := type(row).objects.filter(**same).first():
        return existing
    row.save()
    holder: dict[str, object] = {"principal": str(row.principal)} if isinstance(row, Grant) else {}
    details = holder | row_details(row)
    record(tenant, COMMAND_LINE, f"{row._meta.model_name}.created", str(row), details)
    return row


def _state(principal: Principal) -> dict[str, object]:
    return {
        "display_name": principal.display_name,
        "attrs": principal.attrs,
        "roles": [role.name for role in principal.roles.all()],
        "has_account": principal.user_id is not None,
    }


def _check(row: Model, exclude: Collection[str] = ()) -> None:
    try:
        row.clean_fields(exclude)
    except ValidationError as error:
        field, messages = next(iter(error.message_dict.items()))
        value = getattr(row, field)
        raise ValidationError(f"{type(row).__name__} {value!r}: {messages[0]}") from None
