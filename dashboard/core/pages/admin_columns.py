"""Columns that make the admin's lists read as the dashboard's do."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin

from dashboard.core.pages.templatetags.pages import badge, when


def moment_column(field: str, title: str) -> Callable[[Any, Any], str]:
    """A sortable column that shows a date and time in the reader's time zone."""

    @admin.display(description=title, ordering=field)
    def column(_: Any, row: Any) -> str:
        return when(getattr(row, field))

    return column


@admin.display(description="Status", ordering="status")
def status_column(_: Any, row: Any) -> str:
    return badge(row.status)
