"""Works through trials in the background. Any number of servers may share the work."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from dashboard.core.database import in_database
from dashboard.core.errors import WrongState
from dashboard.core.served import runtimes
from dashboard.evals.models import Trial, TriedRun
from dashboard.evals.replaying import StoredRunReplayer
from dashboard.evals.trials import tried_version
from dashboard.governance.models import ProfileVersion
from harnessweaver.contract.errors import StoreUnavailable
from harnessweaver.engine import describe

# Longer than the two replays of one run may take.
LEASE = timedelta(seconds=15)
# A trial is given up after this many servers stopped while on it, since it may be the cause.
MOST_ATTEMPTS = 5

# A server that lacks some of a trial's apps waits this long, so that one with all can take it.
_HEAD_START = timedelta(seconds=30)
_SAVE_SECONDS = 0.25
# A replay never yields the processor, so the server idles for this share of its time afterwards.
_IDLE_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class _Found:
    verdict: str
    why: str
    line: int | None = None
    drifted: bool = False


@dataclass(frozen=True, slots=True)
class _Claim:
    trial_id: int
    attempt: int
    draft: ProfileVersion
    run_ids: list[str]

    @property
    def trial(self) -> QuerySet[Trial]:
        """Empty once the trial is stopped, replaced or taken over."""
        return Trial.objects.filter(
            pk=self.trial_id, attempts=self.attempt, state=Trial.State.RUNNING
        )


async def work_on_trials() -> None:
    while claim := await in_database(_claim_next):
        try:
            await _work(claim)
        except asyncio.CancelledError:
            with suppress(StoreUnavailable):
                await in_database(claim.trial.update, held_until=Now())
            raise


def _claim_next() -> _Claim | None:
    free = Trial.objects.filter(state=Trial.State.RUNNING, held_until__lte=Now())
    for trial in free.select_related("profile").order_by("pk"):
        unclaimed = free.filter(pk=trial.pk, attempts=trial.attempts)
        if not runtimes().keys() >= set(trial.apps):
            unclaimed = unclaimed.filter(held_until__lte=Now() - _HEAD_START)
        if trial.attempts >= MOST_ATTEMPTS:
            unclaimed.update(state=Trial.State.FAILED, ended_at=timezone.now())
        elif unclaimed.update(attempts=trial.attempts + 1, held_until=Now() + LEASE):
            # Oldest first, as a running total would have met them.
            waiting = trial.runs.filter(verdict="").order_by("-pk").values_list("run_id", flat=True)
            return _Claim(trial.pk, trial.attempts + 1, tried_version(trial), list(waiting))
    return None


async def _work(claim: _Claim) -> None:
    replayer, saved_at = StoredRunReplayer(claim.draft), time.monotonic()
    unsaved: list[tuple[str, _Found]] = []
    for run_id in claim.run_ids:
        began = time.thread_time()
        unsaved.append((run_id, await _examine(replayer, run_id)))
        await asyncio.sleep(min((time.thread_time() - began) * _IDLE_SHARE, _SAVE_SECONDS))
        if time.monotonic() - saved_at >= _SAVE_SECONDS:
            if not await in_database(_save, claim, unsaved):
                return
            unsaved, saved_at = [], time.monotonic()
    await in_database(_save, claim, unsaved, state=Trial.State.DONE, ended_at=timezone.now())


async def _examine(replayer: StoredRunReplayer, run_id: str) -> _Found:
    try:
        found = await replayer.examine(run_id)
    except StoreUnavailable:
        raise
    except WrongState as error:
        return _Found("unknown", error.message)
    except Exception as error:
        return _Found("unknown", f"The replay raised {describe(error)}.")
    return _Found(found.verdict, found.why or "", found.line, found.drifted)


@transaction.atomic
def _save(claim: _Claim, findings: Sequence[tuple[str, _Found]], **changes: object) -> bool:
    """False if the work is no longer this server's."""
    if not claim.trial.update(held_until=Now() + LEASE, **changes):
        return False
    alike = defaultdict(list)
    for run_id, found in findings:
        alike[found].append(run_id)
    for found, run_ids in alike.items():
        rows = TriedRun.objects.filter(trial=claim.trial_id, run__in=run_ids)
        rows.update(verdict=found.verdict, why=found.why, line=found.line, drifted=found.drifted)
    return True
