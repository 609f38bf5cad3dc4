from decimal import Decimal
from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    _Field = models.Field[Decimal, Decimal]
else:
    _Field = models.Field


class ExactDecimalField(_Field):
    """A decimal kept as text, because SQLite would round it to a float. Add it up in Python."""

    def get_internal_type(self) -> str:
        return "TextField"

    def to_python(self, value: Any) -> Decimal | None:
        return None if value is None else Decimal(value)

    def from_db_value(self, value: str | None, *context: object) -> Decimal | None:
        return self.to_python(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else f"{Decimal(value):f}"
