"""The model of those who sign in: Django's User, or the one that AUTH_USER_MODEL names."""

from typing import TYPE_CHECKING, Any, NamedTuple

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.models import QuerySet

__all__ = [
    "EMAIL_FIELD",
    "FORM_FIELDS",
    "NAME_FIELD",
    "TABLE",
    "Account",
    "account_named",
    "accounts",
    "email_of",
    "full_name_of",
    "name_of",
]

if TYPE_CHECKING:
    from django.contrib.auth.models import User as Account
else:
    Account = get_user_model()

_fields: dict[str, Any] = {field.name: field for field in Account._meta.fields}

# Queries decide who is disabled and who is a superuser, and they can't see a property.
if _lacking := [name for name in ("is_active", "is_superuser") if name not in _fields]:
    raise ImproperlyConfigured(
        f"AUTH_USER_MODEL is {settings.AUTH_USER_MODEL}, which has no field "
        f"{' or '.join(_lacking)}. The dashboard needs the BooleanFields is_active and "
        "is_superuser. Django's PermissionsMixin adds the second."
    )

# What people sign in with. It may be their address, and then the two fields are one.
NAME_FIELD: str = Account.USERNAME_FIELD
EMAIL_FIELD = Account.get_email_field_name() if Account.get_email_field_name() in _fields else None
# What a form asks of a new account, besides a password.
FORM_FIELDS = tuple(
    dict.fromkeys(filter(None, [NAME_FIELD, EMAIL_FIELD, *Account.REQUIRED_FIELDS]))
)


class _Table(NamedTuple):
    """The accounts' table and columns, quoted for hand-written SQL."""

    name: str
    key: str
    username: str
    is_active: str


# A model that inherits from a concrete one keeps these columns in its parent's table.
_stored = _fields["is_active"].model._meta
_columns = (_stored.pk, _fields[NAME_FIELD], _fields["is_active"])
TABLE = _Table(*map(connection.ops.quote_name, [_stored.db_table, *(c.column for c in _columns)]))


def accounts() -> QuerySet[Account]:
    """A project's manager need not be called `objects`."""
    return Account._default_manager.all()


def account_named(name: str) -> Account | None:
    """Looked up as signing in does, which a project may have made blind to case."""
    manager: Any = Account._default_manager
    try:
        found: Account = manager.get_by_natural_key(name)
    except Account.DoesNotExist:
        return None
    return found


def name_of(account: Account) -> str:
    """As text, which a field for phone or staff numbers doesn't hold."""
    return str(account.get_username())


def email_of(account: Account) -> str:
    return (getattr(account, EMAIL_FIELD) or "") if EMAIL_FIELD else ""


def full_name_of(account: Account) -> str:
    """Django leaves `get_full_name` optional."""
    return getattr(account, "get_full_name", str)() or name_of(account)
