"""Notices code that blocks the event loop, keeps the leases meanwhile, and in the end stops it.

A blocked loop renews no lease. Another worker would take all its runs over, turn their payments
into unknown outcomes, and then be blocked by the same code.
"""

import asyncio
import signal
import threading
from collections.abc import Collection
from contextlib import suppress
from types import FrameType

from dashboard.store.store import DjangoStore
from harnessweaver.contract.errors import StoreUnavailable
from harnessweaver.engine import Runtime, report_blocking

# Time is counted in the watchdog's own looks, so a process that was frozen whole blames no run.
_LOOKS_PER_LEASE = 8
_NOTE_AT = _LOOKS_PER_LEASE // 2
_STOP_AT = 4 * _LOOKS_PER_LEASE


class Watchdog:
    def __init__(self, store: DjangoStore, runtimes: Collection[Runtime]) -> None:
        self._store = store
        self._runtimes = runtimes
        self._interval = store.lease_time.total_seconds() / _LOOKS_PER_LEASE
        self._has_turned = threading.Event()
        self._is_stopped = threading.Event()
        # The task that holds the loop, and for how many looks in a row it has held it.
        self._holder: asyncio.Task[object] | None = None
        self._held_for = 0

    def start(self) -> None:
        """Call this in the event loop, on the main thread, which alone can take a signal."""
        self._loop = asyncio.get_running_loop()
        signal.signal(signal.SIGUSR2, self._on_signal)
        threading.Thread(target=self._watch, name="harnessweaver-watchdog", daemon=True).start()

    def stop(self) -> None:
        self._is_stopped.set()

    def _watch(self) -> None:
        while True:
            self._has_turned.clear()
            self._loop.call_soon_threadsafe(self._has_turned.set)
            if self._is_stopped.wait(self._interval):
                return
            if self._has_turned.is_set():
                self._held_for = 0
                continue
            # Many short tasks can keep a loop busy too, and none of them is at fault.
            holder = asyncio.current_task(self._loop)
            self._held_for = self._held_for + 1 if holder is self._holder else 1
            self._holder = holder
            if self._held_for == _NOTE_AT or self._held_for >= _STOP_AT:
                self._interrupt()
            # If the code can't be stopped, the leases must lapse, or its neighbours never go on.
            if self._held_for <= _STOP_AT + _LOOKS_PER_LEASE:
                self._renew_leases()

    def _interrupt(self) -> None:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)

    def _on_signal(self, _number: int, frame: FrameType | None) -> None:
        """Python runs this inside the code that blocks, so that code's run is the current one."""
        is_still_held = not self._has_turned.is_set() and self._held_for >= _NOTE_AT
        if is_still_held and asyncio.current_task(self._loop) is self._holder:
            seconds = self._held_for * self._interval
            report_blocking(frame, seconds, stop=self._held_for >= _STOP_AT)

    def _renew_leases(self) -> None:
        """The loop's own next renewal learns of any lease that was lost."""
        fences = {run: fence for each in self._runtimes for run, fence in each.leases.fences()}
        with suppress(StoreUnavailable):
            asyncio.run(self._store.renew(fences))
