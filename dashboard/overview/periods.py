"""The period that the overview covers, divided into the reader's hours or days."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal, TypeAlias

Within: TypeAlias = Literal["24h", "7d", "30d"]

# Runs are tallied by the half-hour, because nearly every time zone's midnight falls on one.
HALF_HOUR = timedelta(minutes=30)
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
    """Its last bucket is the hour or the day that is under way."""
    local, count = now.astimezone(zone), int(within[:-1])
    steps = range(1 - count, 2)
    if within == "24h":
        hour = local.replace(minute=0).astimezone(UTC)
        edges = [hour + timedelta(hours=step) for step in steps]
    else:
        edges = [datetime.combine(local + timedelta(days=step), time(), zone) for step in steps]
    half_hours = [half_hour_start(edge) for edge in edges]
    half_hours[-1] = max(half_hours[-1], half_hour_start(now) + HALF_HOUR)
    return Period(within, zone, tuple(half_hours))


def half_hour_start(moment: datetime) -> datetime:
    moment = moment.astimezone(UTC)
    return moment - (moment - moment.replace(minute=0, second=0, microsecond=0)) % HALF_HOUR
