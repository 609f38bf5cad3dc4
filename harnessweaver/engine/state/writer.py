"""Turns what a run has pending into commits, one at a time and in order."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.durable import (
    Claim,
    CommitAck,
    DurableStore,
    LeaseLost,
    RunCommit,
    StoredRun,
)
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import HarnessError, StoreUnavailable
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.halts import Cancelled, as_harness_error
from harnessweaver.engine.state.outages import Patience
from harnessweaver.engine.state.runstate import RunState
from harnessweaver.engine.state.watchers import Watchers

_Result = TypeVar("_Result")
_AUTOSAVE_SECONDS = 0.05


class Writer:
    def __init__(
        self,
        state: RunState,
        claim: Claim,
        store: DurableStore,
        watchers: Watchers,
        *,
        creates: bool,
        is_shared: bool,
    ) -> None:
        self._state = state
        self._store = store
        self._is_shared = is_shared
        self._watchers = watchers
        self._seen_wakeups = claim.wakeups
        self._create = claim.run if creates else None
        self._lock = asyncio.Lock()
        self._unconfirmed: RunCommit | None = None
        self._autosave: asyncio.TimerHandle | asyncio.Task[None] | None = None
        self._autosaves = state.stored.resumable
        # An inline session has a caller waiting, and so has any run on a store that isn't shared.
        self.patience = Patience(store.lease_time, is_endless=state.stored.resumable and is_shared)
        self.fence = claim.fence
        self.holds_lease = not creates
        # Fields of the next commit, beside the journal and the timeline.
        self.unsaved: JsonObject = {}
        # Why nothing more can be written, once that is so.
        self.failure: HarnessError | None = None

    async def flush(self, **fields: Any) -> None:
        """Commit all that is pending. Every outside call comes after this."""
        if (await self.commit(RunStatus.RUNNING, **fields)).cancel_requested:
            self._state.stop(Cancelled())
        self._state.check_not_halted()

    async def flush_results(self) -> None:
        """Before a call that is harmless to repeat, only earlier results are worth a commit."""
        if self._state.journal.pending:
            await self.flush()

    async def commit(self, status: RunStatus, **fields: Any) -> CommitAck:
        try:
            async with self._lock:
                if self.failure is not None:
                    raise self.failure
                # Cancelling an await doesn't stop a commit, so that one is settled first.
                if self._unconfirmed is not None:
                    await self._send(self._unconfirmed)
                ack = await self._send(self._collect(status, fields))
        except Exception as error:
            # Whatever else was wrong, what matters now is that nothing more can be stored.
            self._state.halt = self.failure = as_harness_error(error, "The store")
            raise self.failure from error
        self._watchers.notify(self._state.env.run_id)
        return ack

    async def retrying(self, call: Callable[[], Awaitable[_Result]]) -> _Result:
        """For a call that is safe to repeat: a run in the shared database outlasts its outages."""
        try:
            return await call()
        except StoreUnavailable as error:
            if not (self.holds_lease and self._is_shared):
                raise
            return await self.patience.try_again(call, error)

    async def fenced(self, call: Callable[[], Awaitable[_Result]]) -> _Result:
        """The same for a write that presents the fence. If that is refused, the pass is over."""
        try:
            return await self.retrying(call)
        except LeaseLost as error:
            self._state.halt = self.failure = error
            raise

    def save_soon(self) -> None:
        """Commit a result even if no next call takes it along.

        While a handler does slow work of its own, a crash would otherwise lose the result.
        """
        if self._autosaves and not isinstance(self._autosave, asyncio.TimerHandle):
            self._autosave = asyncio.get_running_loop().call_later(
                _AUTOSAVE_SECONDS, self._start_autosave, context=contextvars.Context()
            )

    def stop_autosaving(self) -> None:
        self._autosaves = False
        if isinstance(self._autosave, asyncio.TimerHandle):
            self._autosave.cancel()

    def _start_autosave(self) -> None:
        self._autosave = asyncio.create_task(self._save())

    async def _save(self) -> None:
        if self._autosaves and not self._state.output.may_hold_secrets:
            # The run keeps the halt, and its next call raises it.
            with suppress(HarnessError):
                await self.flush_results()

    def _collect(self, status: RunStatus, fields: JsonObject) -> RunCommit:
        state = self._state
        if status == RunStatus.RUNNING:
            state.save_time_left()
        change = RunCommit(
            run_id=state.env.run_id,
            fence=self.fence,
            at=state.clock.now(),
            status=status,
            progress=state.progress.dump(),
            entries=state.journal.pending,
            events=state.timeline.pending,
            seen_wakeups=self._seen_wakeups,
            seen=state.news_for_thread(),
            held=state.stored,
            **self.unsaved,
            **fields,
        )
        state.journal.pending, state.timeline.pending, self.unsaved = [], [], {}
        if self._create is not None:
            change.create, self._create = _with_input(self._create, change), None
        return change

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
            ack = await self.patience.try_again(lambda: self._store.commit(change), error)
        fault_point("commit.after")
        self._unconfirmed = None
        self.holds_lease = not change.release
        return ack


def _with_input(run: StoredRun, change: RunCommit) -> StoredRun:
    """Where the guards ran before the first commit, the raw input is never written at all."""
    if change.input is None:
        return run
    return replace(run, record=run.record.model_copy(update={"input": change.input[0]}))
