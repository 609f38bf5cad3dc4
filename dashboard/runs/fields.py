"""Column types that behave alike on SQLite and PostgreSQL."""

from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

if TYPE_CHECKING:
    _TextField = models.TextField[str, str]
else:
    _TextField = models.TextField


class IdField(_TextField):
    """Sorts by bytes, so one index serves equality, paging and prefixes.

    Django would give a `text` or `varchar` key a second index on PostgreSQL.
    """

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "character varying" if connection.vendor == "postgresql" else "text"

    def db_parameters(self, connection: BaseDatabaseWrapper) -> dict[str, Any]:
        # Not part of the type, which `bulk_create` casts to an array of.
        collation = "C" if connection.vendor == "postgresql" else None
        return {**super().db_parameters(connection), "collation": collation}
