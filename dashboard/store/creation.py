"""Rows of another app that must be stored in the very transaction that creates a run."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from dashboard.core.drivers import Reply
from dashboard.core.sql import Operation, Transaction
from dashboard.store.commits import Commit
from dashboard.store.writer import write

_waiting: dict[str, tuple[Operation, asyncio.Event]] = {}


@contextmanager
def with_creation(run_id: str, operation: Operation, settled: asyncio.Event) -> Iterator[None]:
    """For a block that advances a new run. `settled` is set once it is stored, or never will be."""
    _waiting[run_id] = operation, settled
    try:
        yield
    finally:
        del _waiting[run_id]
        settled.set()


async def create(run_id: str, commit: Commit) -> Reply:
    if run_id not in _waiting:
        return await write(commit, run_id)
    operation, settled = _waiting[run_id]

    def both(current: Transaction) -> Reply:
        written = commit(current)
        if written.first() is not None:
            operation(current)
        return written

    written = await write(both, run_id)
    if written.first() is not None:
        settled.set()
    return written
