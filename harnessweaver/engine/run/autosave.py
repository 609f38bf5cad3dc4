"""Commits results that no next call has taken along.

A result is normally stored with the start of the call after it. While a handler does slow work of
its own, or only other branches go on, a crash would lose it.
"""

from __future__ import annotations

import asyncio
import contextvars
from contextlib import suppress
from typing import TYPE_CHECKING

from harnessweaver.contract.errors import HarnessError

if TYPE_CHECKING:
    from harnessweaver.engine.run.run import Run

_DELAY_SECONDS = 0.05


class Autosave:
    def __init__(self) -> None:
        self._timer: asyncio.TimerHandle | None = None
        self._saving: asyncio.Task[None] | None = None
        # While output guards are at work, the answer may hold what must never be stored.
        self.outputs_in_check = 0

    def schedule(self, run: Run) -> None:
        if self._timer is None and run.stored.resumable and not run.closed:
            self._timer = asyncio.get_running_loop().call_later(
                _DELAY_SECONDS, self._start, run, context=contextvars.Context()
            )

    def cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _start(self, run: Run) -> None:
        self._timer = None
        if run.journal.pending:
            self._saving = asyncio.create_task(self._save(run))

    async def _save(self, run: Run) -> None:
        if not (run.closed or run.withheld or self.outputs_in_check):
            # The run keeps the halt, and its next call raises it.
            with suppress(HarnessError):
                await run.flush_results()
