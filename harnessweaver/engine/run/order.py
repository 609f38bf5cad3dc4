"""Hands results over in the order in which they first came.

A handler that acts on whichever result comes first, as with `as_completed`, may reach a new write
before an earlier one. Before a person is asked about that, one more pass is made in this order.
"""

import asyncio

from harnessweaver.engine.run.calls import QUIET_SECONDS, Calls
from harnessweaver.engine.state.journal import Journal
from harnessweaver.engine.state.records import CallRecord

# Lets one result travel through the handler's tasks before the next one sets out.
_GAP_SECONDS = 0.001


class RecordedOrder:
    def __init__(self, journal: Journal, calls: Calls) -> None:
        self._calls = calls
        awaited = [
            record
            for record in journal.records.values()
            if record.is_finished and not record.origin.owner and record.origin.kind != "remembered"
        ]
        self._queue = dict.fromkeys(sorted(awaited, key=lambda record: record.finished_at))
        self._waiting: set[CallRecord] = set()
        # A caller gave up while it stood in the queue, which it wouldn't have done otherwise.
        self.has_disturbed = False

    async def wait_for_turn(self, record: CallRecord) -> None:
        """A call that has no result yet comes after all that have one."""
        if record.is_finished and record not in self._queue:
            return
        self._waiting.add(record)
        try:
            while self._queue and next(iter(self._queue)) is not record:
                if not await self._calls.next_change(QUIET_SECONDS):
                    self._skip_unwanted()
            await asyncio.sleep(_GAP_SECONDS)
        except asyncio.CancelledError:
            self.has_disturbed = True
            raise
        finally:
            self._waiting.discard(record)
            self._queue.pop(record, None)
            self._calls.notify()

    def _skip_unwanted(self) -> None:
        """The code no longer asks for the results at the front, so nobody waits behind them."""
        while self._queue and (first := next(iter(self._queue))) not in self._waiting:
            del self._queue[first]
        self._calls.notify()
