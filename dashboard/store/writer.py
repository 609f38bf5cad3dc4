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

from django import db
from django.conf import settings

from dashboard.core.database import on_own_connection
from dashboard.core.drivers import CursorDriver, Driver
from dashboard.core.sql import Operation, Sql, Transaction
from dashboard.store.steps import Step, write_step, write_steps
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
    step: Step | None
    is_done: bool = False
    result: Any = None
    error: BaseException | None = None

    def finish(self, result: Any = None, error: BaseException | None = None) -> None:
        self.is_done, self.result, self.error = True, result, error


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
                group = self._commit_steps(group)
            self._commit(group, self._apply)

    def _commit_steps(self, group: list[_Write]) -> list[_Write]:
        """Returns the writes that remain."""
        # Processes that lock rows in one order don't deadlock. A run's writes keep theirs.
        group.sort(key=lambda write: write.run_id)
        # Only a run's first write may go ahead of the rest.
        firsts = {write.run_id: write for write in reversed(group)}
        steps = [write for write in group if write.step and firsts[write.run_id] is write]
        self._commit(steps, self._apply_steps)
        return [write for write in group if not write.is_done]

    def _commit(self, group: list[_Write], apply: Callable[[list[_Write]], None]) -> None:
        if not group:
            return
        try:
            on_own_connection(partial(apply, group))
        # Whatever is raised, this thread must live to answer those who wait.
        except BaseException as error:
            if len(group) > 1 and not _would_fail_alone(error):
                for write in group:
                    write.is_done = False
                    self._commit([write], apply)
                return
            for write in group:
                write.finish(error=error)
        _report([write for write in group if write.is_done])

    def _apply_steps(self, group: list[_Write]) -> None:
        acks = write_steps(Sql(self._connected()), [write.step for write in group if write.step])
        for write in group:
            if write.run_id in acks:
                write.finish(acks[write.run_id])

    def _apply(self, group: list[_Write]) -> None:
        """Operations must not open an `atomic` block: Django isn't told of this transaction."""
        driver = self._connected()
        current = Transaction(driver)
        try:
            current.send("BEGIN" if driver.is_postgres else "BEGIN IMMEDIATE")
            for write in group:
                step = None if driver.is_postgres else write.step
                try:
                    write.finish((step and write_step(current, step)) or write.operation(current))
                except _REFUSALS as refusal:
                    write.finish(error=refusal)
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
    patience = max(round(settings.HARNESSWEAVER_LEASE_SECONDS * 500), 2_000)
    plain.send(f"SET idle_in_transaction_session_timeout = {patience}", {})
    # Every statement here goes by key, so one plan serves, even one made while a table is small.
    plain.send("SET plan_cache_mode = force_generic_plan", {})
    for method in ("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit"):
        plain.send(f"SET {method} = off", {})
    return PipelineDriver(plain.connection)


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


def write(
    operation: Callable[[Transaction], _Result], run_id: str = "", step: Step | None = None
) -> asyncio.Future[_Result]:
    """Resolves once the write is durable. Cancelling the wait doesn't stop it.

    A `step` is the same write in a quicker form, which is tried first.
    """
    future = asyncio.get_running_loop().create_future()
    _writer.submit(_Write(run_id, operation, future, step))
    return future
