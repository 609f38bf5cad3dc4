"""Ends a pass in which one task waits for a person and the rest stand still.

They may be waiting for that task, as `Queue.join` does for a worker that its suspension has ended.
The request would then never be committed.
"""

import asyncio
import contextvars

from harnessweaver.engine.run.run import Run

# A pass stands still if it has made no call from one look to the next.
_LOOK_SECONDS = 2.0


class StandstillWatch:
    def __init__(self, run: Run, code: asyncio.Task[None]) -> None:
        self._run = run
        self._code = code
        self._has_ended_it = False
        self._look_later()

    async def await_code(self) -> None:
        caller = asyncio.current_task()
        assert caller is not None
        cancellations = caller.cancelling()
        try:
            await self._code
        except (Exception, asyncio.CancelledError, BaseExceptionGroup):
            # How the code takes being ended here says nothing of the run.
            if not self._has_ended_it or caller.cancelling() > cancellations:
                raise
        finally:
            self._timer.cancel()

    def _look_later(self) -> None:
        calls = self._run.calls
        # A cancelled timer lingers in the loop with its context, which would keep the run alive.
        self._timer = calls.loop.call_later(
            _LOOK_SECONDS, self._look, calls.changes, context=contextvars.Context()
        )

    def _look(self, changes_before: int) -> None:
        calls = self._run.calls
        if self._run.is_suspended and calls.is_idle and calls.changes == changes_before:
            self._has_ended_it = calls.is_closed = True
            self._code.cancel()
        else:
            self._look_later()
