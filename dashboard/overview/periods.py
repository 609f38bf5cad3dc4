"""The period that the overview covers, divided into the reader's hours or days."""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from dashboard.core.periods import Within, period_edges

LONGEST = timedelta(days=31)
TITLES: dict[Within, str] = {"24h": "24 hours", "7d": "7 days", "30d": "30 days"}


@dataclass(frozen=True, slots=True)
class Period:
    within: Within
    zone: tzinfo
    # In UTC: where each bucket begins, and where the last one ends.
    edges: tuple[datetime, ...]

    @property
    def is_hourly(self) -> bool:
        return self.within == "24h"


def period_up_to(now: datetime, within: Within, zone: tzinfo) -> Period:
    return Period(within, zone, period_edges(now, within, zone))
