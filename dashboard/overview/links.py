from datetime import datetime
from urllib.parse import urlencode

from django.urls import reverse


class RunLinks:
    """Addresses of the run list that show the runs behind a figure."""

    def __init__(self) -> None:
        self._path = reverse("runs")

    def to(self, since: datetime, until: datetime | None = None, **filters: str | None) -> str:
        """The moments are in UTC."""
        moments = {"since": since, "until": until}
        query = {name: f"{at:%Y-%m-%dT%H:%MZ}" for name, at in moments.items() if at}
        query.update({name: value for name, value in filters.items() if value})
        return f"{self._path}?{urlencode(query, safe=':')}"
