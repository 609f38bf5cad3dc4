"""The process's one writing thread. Whatever waits when it is free shares its next commit."""

import asyncio
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from django.conf import settings

from dashboard.database import on_own_connection
from dashboard.store.sql import Operation, Sql, Transaction, transaction
from harnessweaver.contract.durable import DuplicateRun, LeaseLost
from harnessweaver.contract.errors import StoreUnavailable

_Result = TypeVar("_Result")

_LARGEST_GROUP = 200
# Operations raise these before they write anything, so the rest of the group can go on.
_REFUSALS = (LeaseLost, DuplicateRun)
_DEADLOCK = "40P01"


@dataclass(slots=True)
class _Write:
    run_id: str
    operation: Operation
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class _Writer:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._waiting: SimpleQueue[_Write] = SimpleQueue()
        self._unstarted = threading.Lock()
        self._guarded: object = None

    def submit(self, write: _Write) -> None:
        self._waiting.put(write)
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._work, name="store-writer", daemon=True).start()

    def _work(self) -> None:
        while True:
            group = [self._waiting.get()]
            while len(group) < _LARGEST_GROUP and not self._waiting.empty():
                group.append(self._waiting.get())
            # Processes that lock rows in one order don't deadlock. A run's writes keep theirs.
            group.sort(key=lambda write: write.run_id)
            self._commit(group)
            _report(group)

    def _commit(self, group: list[_Write]) -> None:
        try:
            on_own_connection(partial(self._apply, group))
        except BaseException as error:
            if len(group) > 1 and not _would_fail_alone(error):
                for write in group:
                    self._commit([write])
                return
            for write in group:
                write.error = error if isinstance(error, Exception) else RuntimeError(error)

    def _apply(self, group: list[_Write]) -> None:
        with transaction() as current:
            self._guard(current)
            for write in group:
                try:
                    write.result, write.error = write.operation(current), None
                except _REFUSALS as refusal:
                    write.error = refusal

    def _guard(self, sql: Sql) -> None:
        """A process that freezes inside a transaction must not keep its rows locked."""
        if sql.is_postgres and sql.connection is not self._guarded:
            patience = max(round(settings.HARNESSWEAVER_LEASE_SECONDS * 500), 2_000)
            sql.run(f"SET idle_in_transaction_session_timeout = {patience}")
            self._guarded = sql.connection


def _would_fail_alone(error: BaseException) -> bool:
    """An outage would, and trying each write in turn would only multiply the wait."""
    if not isinstance(error, StoreUnavailable):
        return False
    cause = error.__cause__
    state = getattr(cause and cause.__cause__, "sqlstate", None) or ""
    # Class 54 is a value too large for the database.
    return not (state == _DEADLOCK or state.startswith("54"))


def _report(group: list[_Write]) -> None:
    by_loop: defaultdict[asyncio.AbstractEventLoop, list[_Write]] = defaultdict(list)
    for write in group:
        by_loop[write.future.get_loop()].append(write)
    for loop, writes in by_loop.items():
        # The loop may have closed.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(_settle, writes)


def _settle(writes: list[_Write]) -> None:
    for write in writes:
        if write.future.cancelled():
            continue
        if write.error is None:
            write.future.set_result(write.result)
        else:
            write.future.set_exception(write.error)


_writer = _Writer()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_writer.reset)


def write(operation: Callable[[Transaction], _Result], run_id: str = "") -> asyncio.Future[_Result]:
    """Resolves once the write is durable. Cancelling the wait doesn't stop it."""
    future = asyncio.get_running_loop().create_future()
    _writer.submit(_Write(run_id, operation, future))
    return future
