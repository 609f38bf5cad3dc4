from datetime import datetime
from urllib.parse import quote_plus

from django.urls import reverse


class RunLinks:
    """Addresses of the run list that show the runs behind a figure."""

    def __init__(self) -> None:
        self._path = reverse("runs")

    def to(self, since: datetime, until: datetime | None = None, **filters: str | None) -> str:
        """The moments are in UTC."""
        moments = {"since": since, "until": until}
        query = [f"{name}={at:%Y-%m-%dT%H:%MZ}" for name, at in moments.items() if at]
        query += [f"{name}={quote_plus(value)}" for name, value in filters.items() if value]
        return f"{self._path}?{'&'.join(query)}"
