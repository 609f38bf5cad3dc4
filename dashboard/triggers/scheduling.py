"""Fires the schedules that are due. Any number of processes may do it at once."""

import logging
from datetime import datetime

from dashboard.core.database import in_database
from dashboard.core.served import runtimes
from dashboard.triggers import firing
from dashboard.triggers.models import Firing, Trigger
from harnessweaver.engine import describe
from harnessweaver.errors import HarnessError, StoreUnavailable

logger = logging.getLogger(__name__)

_AT_ONCE = 200


async def fire_due_schedules() -> None:
    for app, runtime in runtimes().items():
        for trigger in await in_database(_due, app, runtime.clock.now()):
            await _fire(trigger)
            await in_database(_move_on, trigger)


def skip_missed_times() -> None:
    """After a restore, since the backup can't know which of them have been fired."""
    for trigger in Trigger.objects.exclude(next_at=None):
        _move_on(trigger)


def _due(app: str, now: datetime) -> list[Trigger]:
    return list(Trigger.objects.filter(app=app, next_at__lte=now).order_by("next_at")[:_AT_ONCE])


async def _fire(trigger: Trigger) -> None:
    # Keyed by the stored time and not by a clock, so that every process has the same key.
    key = firing.key_of(str(trigger.next_at))
    if await in_database(firing.find_started, trigger, key):
        return
    if await in_database(_has_unfinished_run, trigger):
        outcome, reason = Firing.Outcome.SKIPPED, "Its last run had not ended."
    else:
        try:
            await firing.start(trigger, key, trigger.input)
        except StoreUnavailable:
            raise
        except Exception as error:
            # An app's own validator may raise anything, which must not hold up other schedules.
            reason = error.message if isinstance(error, HarnessError) else describe(error)
            outcome = Firing.Outcome.FAILED
            logger.warning("The trigger %s started no run. %s", trigger.public_id, reason)
        else:
            return
    await in_database(firing.record, trigger, key, outcome, reason)


def _has_unfinished_run(trigger: Trigger) -> bool:
    started = trigger.firings.filter(outcome=Firing.Outcome.STARTED, run__isnull=False)
    last = started.order_by("-at").values_list("run__ended_at").first()
    return last is not None and last[0] is None


def _move_on(trigger: Trigger) -> None:
    """To its first time after now, so that all the times that were missed make one firing."""
    unchanged = Trigger.objects.filter(
        pk=trigger.pk, next_at=trigger.next_at, cron=trigger.cron, zone=trigger.zone
    )
    unchanged.update(next_at=trigger.schedule.next_after(trigger.now()))
