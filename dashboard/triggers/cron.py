"""A cron expression in a time zone: its times, and itself in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError

MAX_CRON = 200
_FIELDS = 5
_HOW = "Write minute, hour, day of month, month and day of week, such as 0 9 * * MON-FRI."


@cache
def zone_names() -> list[str]:
    # `localtime` is whatever zone each server is in, so two servers could disagree about it.
    return sorted(available_timezones() - {"localtime"})


@dataclass(frozen=True, slots=True)
class Cron:
    expression: str
    zone: str

    def check(self, now: datetime) -> None:
        """Raises ValidationError, by field."""
        if self.zone not in zone_names():
            raise ValidationError({"zone": "Name a time zone such as Europe/London, or UTC."})
        if len(self.expression) > MAX_CRON or len(self.expression.split()) != _FIELDS:
            raise ValidationError({"cron": f"A schedule has five fields. {_HOW}"})
        try:
            first = self.next_after(now)
        except CronSimError as error:
            raise ValidationError({"cron": f"{error}. {_HOW}"}) from None
        if first is None:
            raise ValidationError({"cron": "No date ever matches this schedule."})

    @property
    def in_words(self) -> str:
        return f"{CronSim(self.expression, datetime.now(UTC)).explain()}, {self.zone} time"

    def next_after(self, moment: datetime) -> datetime | None:
        return next(self._times_after(moment), None)

    def next_three(self, moment: datetime) -> list[datetime]:
        """In the schedule's own zone."""
        times = islice(self._times_after(moment), 3)
        return [time.astimezone(ZoneInfo(self.zone)) for time in times]

    def _times_after(self, moment: datetime) -> Iterator[datetime]:
        for local in CronSim(self.expression, moment.astimezone(ZoneInfo(self.zone))):
            # Asked during an hour that the clocks repeat, cronsim offers a time from that hour's
            # first round, which has passed. Only in UTC do the two rounds compare as different.
            if (time := local.astimezone(UTC)) > moment:
                yield time
