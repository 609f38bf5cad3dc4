"""Turns what a run has pending into commits, one at a time and in order."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from harnessweaver.contract.durable import CommitAck, DurableStore, RunCommit, StoredRun
from harnessweaver.contract.errors import HarnessError, StoreUnavailable
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.outages import try_again


class Writer:
    def __init__(self, store: DurableStore, fence: int, create: StoredRun | None = None) -> None:
        self._store = store
        self.fence = fence
        self._create = create
        self._lock = asyncio.Lock()
        self._unconfirmed: RunCommit | None = None
        self.holds_lease = create is None
        # Why nothing more can be written, once that is so.
        self.failure: HarnessError | None = None

    async def write(self, collect: Callable[[], RunCommit]) -> CommitAck:
        """`collect` is called once no other commit of this run is under way."""
        async with self._lock:
            if self.failure is not None:
                raise self.failure
            # Cancelling an await doesn't stop a commit, so that one is settled before the next.
            if self._unconfirmed is not None:
                await self._send(self._unconfirmed)
            change = collect()
            if self._create is not None:
                change.create, self._create = _with_input(self._create, change), None
            return await self._send(change)

    async def _send(self, change: RunCommit) -> CommitAck:
        self._unconfirmed = change
        if change.release:
            self.holds_lease = False
        fault_point("commit.before")
        try:
            ack = await self._store.commit(change)
        except StoreUnavailable as error:
            if change.create is not None:
                raise
            ack = await try_again(lambda: self._store.commit(change), error, self._store.lease_time)
        fault_point("commit.after")
        self._unconfirmed = None
        self.holds_lease = not change.release
        return ack


def _with_input(run: StoredRun, change: RunCommit) -> StoredRun:
    """Where the guards ran before the first commit, the raw input is never written at all."""
    if change.input is None:
        return run
    return replace(run, record=run.record.model_copy(update={"input": change.input[0]}))
