"""The process's one writing thread. Writes that queue while it is busy share one transaction."""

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

from django import db
from django.conf import settings

from dashboard.core.database import on_own_connection
from dashboard.core.drivers import CursorDriver, Driver
from dashboard.core.sql import Operation, Transaction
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
    error: BaseException | None = None


class _Writer:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._waiting: SimpleQueue[_Write] = SimpleQueue()
        self._unstarted = threading.Lock()
        self._driver: Driver | None = None

    def submit(self, write: _Write) -> None:
        self._waiting.put(write)
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._work, name="store-writer", daemon=True).start()

    def _work(self) -> None:
        self._wrapper = on_own_connection(lambda: db.connections[db.DEFAULT_DB_ALIAS])
        while True:
            group = [self._waiting.get()]
            while len(group) < _LARGEST_GROUP and not self._waiting.empty():
                group.append(self._waiting.get())
            if self._wrapper.vendor == "postgresql":
                # Processes that lock rows in the same order can't deadlock. The sort is stable, so
                # each run's writes stay in their order.
                group.sort(key=lambda write: write.run_id)
            self._commit(group)

    def _commit(self, group: list[_Write]) -> None:
        try:
            on_own_connection(partial(self._apply, group))
        # Whatever is raised, this thread must live to answer those who wait.
        except BaseException as error:
            if len(group) > 1 and not _is_outage(error):
                # One write may have failed the whole transaction, so give each its own.
                for write in group:
                    self._commit([write])
                return
            for write in group:
                write.error = error
        _report(group)

    def _apply(self, group: list[_Write]) -> None:
        """Operations must not open an `atomic` block: Django isn't told of this transaction."""
        driver = self._connected()
        current = Transaction(driver)
        try:
            current.send("BEGIN" if driver.is_postgres else "BEGIN IMMEDIATE")
            for write in group:
                try:
                    write.result, write.error = write.operation(current), None
                except _REFUSALS as refusal:
                    write.error = refusal
            current.finish()
            current.run("COMMIT")
        except BaseException:
            try:
                with self._wrapper.wrap_database_errors:
                    driver.roll_back()
            except db.Error:
                self._wrapper.close()
            raise

    def _connected(self) -> Driver:
        if self._driver is None or self._driver.connection is not self._wrapper.connection:
            self._driver = _driver_on(self._wrapper)
        return self._driver


def _driver_on(wrapper: Any) -> Driver:
    plain = CursorDriver(wrapper)
    if not plain.is_postgres:
        return plain
    from dashboard.store.pipeline import PipelineDriver

    # A process that freezes inside a transaction must not keep its rows locked.
    idle_limit_ms = max(round(settings.HARNESSWEAVER_LEASE_SECONDS * 500), 2_000)
    plain.send(f"SET idle_in_transaction_session_timeout = {idle_limit_ms}", {})
    # Every statement here goes by key, so one plan serves, even one made while a table is small.
    plain.send("SET plan_cache_mode = force_generic_plan", {})
    for method in ("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit"):
        plain.send(f"SET {method} = off", {})
    return PipelineDriver(plain.connection)


def _is_outage(error: BaseException) -> bool:
    """In an outage every write would fail alone too, so trying each would only add delay."""
    if not isinstance(error, StoreUnavailable):
        return False
    cause = error.__cause__
    state = getattr(cause and cause.__cause__, "sqlstate", None) or ""
    return error.retryable and state != _DEADLOCK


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
