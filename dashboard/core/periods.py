"""Where "the last 7 days" begin, so that the overview, the evals and the list of runs agree."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal, TypeAlias

Within: TypeAlias = Literal["24h", "7d", "30d"]

# Runs are tallied by the half-hour, because nearly every time zone's midnight falls on one.
HALF_HOUR = timedelta(minutes=30)


def period_edges(now: datetime, within: Within, zone: tzinfo) -> tuple[datetime, ...]:
    """In UTC: where each hour or day begins, and where the last, which is under way, ends."""
    local, count = now.astimezone(zone), int(within[:-1])
    steps = range(1 - count, 2)
    if within == "24h":
        hour = local.replace(minute=0).astimezone(UTC)
        edges = [hour + timedelta(hours=step) for step in steps]
    else:
        edges = [datetime.combine(local + timedelta(days=step), time(), zone) for step in steps]
    half_hours = [half_hour_start(edge) for edge in edges]
    half_hours[-1] = max(half_hours[-1], half_hour_start(now) + HALF_HOUR)
    return tuple(half_hours)


def half_hour_start(moment: datetime) -> datetime:
    moment = moment.astimezone(UTC)
    return moment - (moment - moment.replace(minute=0, second=0, microsecond=0)) % HALF_HOUR
