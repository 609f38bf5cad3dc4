"""A run's events as they are committed, for as long as the reader may see them."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from django.db.models import Q

from dashboard.core.changes import watch
from dashboard.core.database import in_database
from dashboard.runs.models import Run, Turn
from dashboard.runs.reading import events_of
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import refreshed
from harnessweaver import RunEvent, RunStatus
from harnessweaver.contract.threads import THREAD_HOLD
from harnessweaver.errors import NotFound, StoreUnavailable

# How old the reader's access may be when events are sent, and how often a quiet run is looked at.
RECHECK_SECONDS = 2.0


async def follow(
    actor: Actor, run_id: str, after: int, *, through_waits: bool = True
) -> AsyncGenerator[list[RunEvent], None]:
    """Yields what is new, which is nothing while the run is quiet.

    Ends with the run, with the reader's access, or with the database: the reader then resumes.
    """
    changed = asyncio.Event()
    watching = asyncio.create_task(_watch(run_id, changed))
    checked_at = time.monotonic()
    try:
        while True:
            changed.clear()
            if time.monotonic() - checked_at >= RECHECK_SECONDS:
                checked_at = time.monotonic()
                if (current := await in_database(refreshed, actor)) is None:
                    return
                actor = current
            run, events = await in_database(events_of, actor, run_id, after)
            yield events
            if RunStatus(run.status).is_terminal or (not through_waits and await _waits(run)):
                return
            after = events[-1].seq if events else after
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), RECHECK_SECONDS)
    except (NotFound, StoreUnavailable):
        return
    finally:
        watching.cancel()


async def _waits(run: Run) -> bool:
    """A turn that is behind others waits only if one of those does."""
    if run.hold != THREAD_HOLD:
        return bool(run.hold) or run.status == RunStatus.AWAITING_APPROVAL
    is_stopped = Q(status=RunStatus.AWAITING_APPROVAL) | Q(hold__isnull=False)
    unended = Turn.objects.filter(thread_id=run.thread_id or "", has_ended=False).values("run_id")
    others = Run.objects.filter(is_stopped, pk__in=unended).exclude(hold=THREAD_HOLD)
    return await in_database(others.exists)


async def _watch(run_id: str, changed: asyncio.Event) -> None:
    async with aclosing(watch()) as changes:
        async for change in changes:
            if change.run_id == run_id or change.is_resync:
                changed.set()
