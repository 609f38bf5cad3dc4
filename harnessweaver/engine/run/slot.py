"""One governed call's place in the journal."""

import asyncio
from types import TracebackType
from typing import Self

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.errors import (
    ErrorInfo,
    HarnessError,
    RunBlocked,
    RunInterrupted,
    RunSuspended,
)
from harnessweaver.engine.run.rehearsal import LIVE
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.halts import error_from, info_of
from harnessweaver.engine.state.journal import Lane, enclosing_slot, lane_of_this_task


class Slot:
    """Ask `done` first. Otherwise make the call inside `with slot:`, and `record` its result."""

    __slots__ = ("_inner", "_outer", "can_wait", "digest", "lane", "number", "place", "run")

    def __init__(self, run: Run, root: Lane, digest: str) -> None:
        outer = enclosing_slot.get()
        # Code that a call runs is skipped when that call is read from the journal. So its own
        # calls must not use up the caller's places, and can never be resumed.
        nested = outer is not None and outer.run is run
        lane = lane_of_this_task(outer.inner_lane() if outer and nested else root)
        run.check_not_halted()
        if run.closed and not nested:
            raise RunBlocked("This run has ended or is waiting.", code="run_closed")
        if lane.suspension is not None:
            raise lane.suspension
        run.journal.keep_failure(lane.path)
        self.run: Run = run
        self.lane = lane
        self.digest = digest
        self.number = lane.take(digest, run.journal)
        self.place = f"{lane.path}#{self.number}"
        self.can_wait = run.stored.resumable and not nested
        self._outer = outer
        self._inner: Lane | None = None
        if run.journal.digests.get(self.place, digest) != digest:
            raise run.stop(
                RunBlocked(
                    f"On resuming, the run made a different call at step {self.place} than it "
                    "made before. Its code or prompt changed while it waited, or it depends on "
                    "the time or on chance. Start a new run.",
                    code="journal_mismatch",
                )
            )

    def inner_lane(self) -> Lane:
        if self._inner is None:
            unique = f"{self.lane.path}/{self.number}.{self.run.writer.fence}"
            self._inner = Lane(unique, asyncio.current_task())
        return self._inner

    @property
    def done(self) -> bool:
        return self.place in self.run.journal.entries

    def replay(self) -> Json:
        """What the call gave the first time, or the error that it raised."""
        entry = self.run.journal.entries[self.place]
        if entry.kind == "error":
            raise error_from(ErrorInfo.model_validate(entry.value))
        return entry.value

    def rehearsed(self, kind: str) -> Json:
        """What a replay has for this call. LIVE means that the call is to be made."""
        return LIVE if self.run.rehearsal is None else self.run.rehearsal.recall(self, kind)

    def record(self, kind: str, value: Json) -> None:
        self.run.journal.append(JournalEntry(self.place, kind, self.digest, value))
        if kind in ("model", "tool"):
            self.run.autosave.schedule(self.run)

    def part(self, name: str) -> JournalEntry | None:
        return self.run.journal.entries.get(f"{self.place}:{name}")

    def record_part(self, name: str, kind: str, value: Json = None) -> None:
        self.run.journal.append(JournalEntry(f"{self.place}:{name}", kind, self.digest, value))

    def __enter__(self) -> Self:
        self.run.call_started()
        enclosing_slot.set(self)
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        enclosing_slot.set(self._outer)
        self.run.call_ended()
        if isinstance(error, RunSuspended):
            self.lane.suspend(error, self.number)
        elif isinstance(error, HarnessError) and error is not self.run.halt and not self.done:
            entry = JournalEntry(self.place, "error", self.digest, info_of(error).model_dump())
            if isinstance(error, RunInterrupted):
                self.run.journal.append(entry)
            else:
                self.run.journal.failures[self.lane.path] = entry
