"""Runs that were at work in several crashes. They take turns, so that the guilty one shows."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from dashboard.store.queue import Survivor
from harnessweaver.contract.durable import MOST_CRASHES

# The longest that other runs are kept waiting for one suspect's sake.
_PATIENCE_SECONDS = 30.0
# A suspect that couldn't be claimed, as when its tenant is at its cap, lets the others go first.
_REST_SECONDS = 1.0


class _Trial(NamedTuple):
    is_last_chance: bool
    began: float


class Suspects:
    """Decides for one process. After its first crash a run simply goes on, beside all the others.

    After its second it is a suspect, and takes turns with the other suspects. One that a further
    crash would fail gets the process to itself, so that it isn't blamed for another run's doing.
    """

    def __init__(self) -> None:
        # The queued runs that have been through a crash. A job must not start them out of turn.
        self.known: frozenset[str] = frozenset()
        self._trials: dict[str, _Trial] = {}
        self._rests_until: dict[str, float] = {}
        # Since when the process has been letting its runs finish, to make room for a last chance.
        self._clearing_since: float | None = None

    @property
    def holds_others_back(self) -> bool:
        if self._clearing_since is not None:
            return True
        return any(each.is_last_chance and _is_recent(each.began) for each in self._trials.values())

    def next_of(self, survivors: Sequence[Survivor], advancing: Collection[str]) -> Survivor | None:
        """The suspect to start now, if any. Call `begin` if it does start."""
        self.known = frozenset(each.run_id for each in survivors)
        suspect = self._first_in_line(survivors, advancing)
        if suspect is not None and _is_last_chance(suspect) and advancing:
            self._clearing_since = self._clearing_since or time.monotonic()
            if _is_recent(self._clearing_since):
                return None
        self._clearing_since = None
        return suspect

    def begin(self, suspect: Survivor) -> None:
        self._trials[suspect.run_id] = _Trial(_is_last_chance(suspect), time.monotonic())

    def end(self, run_id: str, *, was_claimed: bool) -> bool:
        """True if the run was a suspect, so that the next one may have its turn."""
        if self._trials.pop(run_id, None) is None:
            return False
        if not was_claimed:
            self._rests_until[run_id] = time.monotonic() + _REST_SECONDS
        return True

    def _first_in_line(
        self, survivors: Sequence[Survivor], advancing: Collection[str]
    ) -> Survivor | None:
        if any(each.is_last_chance or _is_recent(each.began) for each in self._trials.values()):
            return None
        now = time.monotonic()
        self._rests_until = {run: until for run, until in self._rests_until.items() if until > now}
        # A parent would take its child up with it, and then share the blame for the child's crash.
        parents = {each.parent_run_id for each in survivors if each.crashes < MOST_CRASHES}
        passed_over = {*parents, *advancing, *self._rests_until}
        waiting = (each for each in survivors if each.is_suspect and not each.is_leased)
        return next((each for each in waiting if each.run_id not in passed_over), None)


def _is_last_chance(suspect: Survivor) -> bool:
    return suspect.crashes == MOST_CRASHES - 1


def _is_recent(moment: float) -> bool:
    return time.monotonic() - moment < _PATIENCE_SECONDS
