"""What came from outside, by place, so that a run that starts again from its top repeats nothing.

A place is `<path>#<counter>`. What happened on the way to a place's result (a request, the start
of a side effect) is kept under `<place>:<part>`.
"""

import asyncio
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.errors import RunSuspended

# The Slot of the call whose tool, provider or middleware is executing now.
enclosing_slot: ContextVar[Any] = ContextVar("enclosing_slot", default=None)


class Journal:
    def __init__(self, entries: Iterable[JournalEntry] = ()) -> None:
        self.entries = {entry.place: entry for entry in entries}
        self.digests = {place.partition(":")[0]: e.digest for place, e in self.entries.items()}
        self.pending: list[JournalEntry] = []
        # Failed calls, by path. One is kept only once the run has gone on past it: if it ends the
        # run instead, a retry makes the call again.
        self.failures: dict[str, JournalEntry] = {}

    def append(self, entry: JournalEntry) -> None:
        self.entries[entry.place] = entry
        self.pending.append(entry)

    def keep_failure(self, path: str) -> None:
        if (failure := self.failures.pop(path, None)) is not None:
            self.append(failure)

    def keep_failures(self) -> None:
        for path in list(self.failures):
            self.keep_failure(path)


@dataclass(slots=True, eq=False)
class Lane:
    """One sequence of places. Tasks that run side by side never share one."""

    path: str
    task: object
    parent: "Lane | None" = None
    counter: int = 0
    forks: int = 0
    # Set once a call waits. A handler that swallows the exception still can't go on.
    suspension: RunSuspended | None = None
    suspended_at: int = 0
    # After a runner's own resume point, it may leave out calls that it made the first time.
    may_skip: bool = False

    def take(self, digest: str, journal: Journal) -> int:
        number = self.counter
        if self.may_skip and journal.digests.get(f"{self.path}#{number}", digest) != digest:
            later = range(number, number + len(journal.digests) + 1)
            matching = (n for n in later if journal.digests.get(f"{self.path}#{n}") == digest)
            number = next(matching, number)
        self.counter = number + 1
        return number

    def suspend(self, suspension: RunSuspended, number: int) -> None:
        if self.suspension is None:
            self.suspended_at = number
        lane: Lane | None = self
        while lane is not None and lane.suspension is None:
            lane.suspension = suspension
            lane = lane.parent


_forked: ContextVar[tuple[Lane, Lane] | None] = ContextVar("forked_lane", default=None)


def lane_of_this_task(root: Lane) -> Lane:
    """The root itself, or for a task that was started under it, that task's own fork."""
    task = asyncio.current_task()
    if root.task is task:
        return root
    inherited = _forked.get()
    parent = inherited[1] if inherited and inherited[0] is root else root
    if parent.task is task:
        return parent
    parent.forks += 1
    lane = Lane(f"{parent.path}~{parent.forks}", task, parent)
    _forked.set((root, lane))
    return lane
