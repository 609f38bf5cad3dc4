"""Time, as a run sees it."""

from datetime import UTC, datetime, timedelta
from typing import Protocol, runtime_checkable

from harnessweaver.contract.base import parse_duration

_SATURDAY = 5
_FAKE_START = datetime(2026, 1, 5, 9, tzinfo=UTC)


@runtime_checkable
class Clock(Protocol):
    def now(self) -> datetime: ...

    def is_weekend(self) -> bool: ...


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def is_weekend(self) -> bool:
        return self.now().weekday() >= _SATURDAY


class FakeClock(SystemClock):
    """A clock that moves only when told to."""

    def __init__(self, start: datetime = _FAKE_START) -> None:
        self.set(start)

    def now(self) -> datetime:
        return self._now

    def advance(self, duration: timedelta | str | float) -> None:
        self._now += parse_duration(duration)

    def set(self, moment: datetime) -> None:
        if moment.tzinfo is None:
            raise ValueError("FakeClock needs an aware datetime: pass tzinfo=datetime.UTC.")
        self._now = moment
