"""Gauges of what waits in the database. Every process reports the same figures, for all apps."""

import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import partial

from django.db.models import Count, Min
from django.utils import timezone
from opentelemetry.metrics import CallbackOptions, Meter, Observation

from dashboard.approvals.models import Notice, Request
from dashboard.core.database import from_database
from dashboard.jobs.health import live_workers, queues
from dashboard.request_kinds import REQUEST_KINDS
from dashboard.triggers.models import Trigger
from harnessweaver.contract.errors import StoreUnavailable
from harnessweaver.contract.requests import RequestStatus

APP = "harnessweaver.app"
_KIND = "harnessweaver.request.kind"
_STATE = "harnessweaver.notice.state"

# Each gauge's unit and description.
_GAUGES = {
    "database.up": ("", "1 if the database answered. Without it the other gauges are left out."),
    "queue.depth": ("{run}", "Runs that are ready, and that no process has taken."),
    "queue.oldest.age": ("s", "How long the oldest of those has been ready."),
    "workers": ("{worker}", "Live processes that advance the app's runs."),
    "requests.open": ("{request}", "Requests that wait for a person."),
    "requests.oldest.age": ("s", "How long the oldest open request has waited."),
    "unknown_outcomes": ("{call}", "Writes of which nobody has yet said whether they happened."),
    "notices.undelivered": ("{notice}", "Notices that their channel has not taken."),
    "schedules.overdue": ("s", "How long ago the most overdue schedule should have fired."),
}
# Nobody answers a timer.
_ANSWERED_KINDS: tuple[str, ...] = tuple(kind for kind in REQUEST_KINDS if kind != "timer")
_BY_APP_ALONE = (
    "queue.depth",
    "queue.oldest.age",
    "workers",
    "unknown_outcomes",
    "schedules.overdue",
)
_NOTICE_STATES = ("sending", "retrying", "given_up")

PATIENCE_SECONDS = 3
# The SDK asks for each gauge in turn, and one reading serves them all.
_FRESH_SECONDS = 0.05

# By gauge, then by its labels.
_Figures = dict[str, dict[tuple[tuple[str, str], ...], float]]


class Backlog:
    """Reads the database when the metrics are collected, on the collector's thread."""

    def __init__(self, meter: Meter, apps: Collection[str]) -> None:
        self._apps = apps
        self._lock = threading.Lock()
        self._figures: _Figures = {}
        self._fresh_until = 0.0
        self._is_closed = False
        for name, (unit, description) in _GAUGES.items():
            observe = partial(self._observe, name)
            meter.create_observable_gauge(f"harnessweaver.{name}", [observe], unit, description)

    def close(self) -> None:
        """The SDK collects once more as Python exits, when no thread takes work any longer."""
        self._is_closed = True

    def _observe(self, name: str, _: CallbackOptions) -> list[Observation]:
        if self._is_closed:
            return []
        with self._lock:
            if time.monotonic() > self._fresh_until:
                self._figures = self._read()
                self._fresh_until = time.monotonic() + _FRESH_SECONDS
            points = self._figures.get(name, {})
        return [Observation(value, dict(labels)) for labels, value in points.items()]

    def _read(self) -> _Figures:
        try:
            return from_database(partial(_figures, self._apps), PATIENCE_SECONDS)
        except StoreUnavailable:
            return {"database.up": {(): 0}}


def _figures(apps: Collection[str]) -> _Figures:
    figures: _Figures = defaultdict(lambda: defaultdict(float))
    figures["database.up"][()] = 1
    for name, app, more, value in (*_zeros(apps), *_readings()):
        figures[name][(APP, app), *more.items()] += value
    return figures


_Reading = tuple[str, str, dict[str, str], float]


def _zeros(apps: Collection[str]) -> Iterator[_Reading]:
    """So that nothing waiting reads as 0, and not as a missing series."""
    for app in apps:
        yield from ((name, app, {}, 0) for name in _BY_APP_ALONE)
        yield from (("notices.undelivered", app, {_STATE: state}, 0) for state in _NOTICE_STATES)
        for name in ("requests.open", "requests.oldest.age"):
            yield from ((name, app, {_KIND: kind}, 0) for kind in _ANSWERED_KINDS)


def _readings() -> Iterator[_Reading]:
    for app, count, waited in queues():
        yield "queue.depth", app, {}, count
        yield "queue.oldest.age", app, {}, waited
    for worker in live_workers():
        yield from (("workers", app, {}, 1) for app in worker.apps)

    waiting = Request.objects.filter(status=RequestStatus.PENDING, kind__in=_ANSWERED_KINDS)
    by_kind = waiting.values_list("app", "kind").annotate(Count("kind"), Min("requested_at"))
    for app, kind, count, oldest in by_kind:
        yield "requests.open", app, {_KIND: kind}, count
        yield "requests.oldest.age", app, {_KIND: kind}, _age(oldest)
        if kind == "unknown_outcome":
            yield "unknown_outcomes", app, {}, count

    by_attempts = Notice.objects.values_list("app", "attempts")
    for app, attempts, count, still_due in by_attempts.annotate(Count("pk"), Count("due_at")):
        yield "notices.undelivered", app, {_STATE: "retrying" if attempts else "sending"}, still_due
        yield "notices.undelivered", app, {_STATE: "given_up"}, count - still_due

    overdue = Trigger.objects.filter(next_at__lte=timezone.now()).order_by()
    for app, earliest in overdue.values_list("app").annotate(Min("next_at")):
        yield "schedules.overdue", app, {}, _age(earliest)


def _age(moment: datetime) -> float:
    return max(0, (timezone.now() - moment).total_seconds())
