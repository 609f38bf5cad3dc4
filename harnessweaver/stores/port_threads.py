"""Threads in a store that has only the port, which several processes may share.

Such a store has no leases, so the thread says which turn a process has started, and until when that
process is taken to be alive. A turn that hasn't started is in no process's memory.
"""

import time
from collections.abc import Callable
from typing import TypeVar

from harnessweaver.contract.durable import KeepsThreads
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.contract.ports import StateStore
from harnessweaver.stores.threads import ThreadState

_Result = TypeVar("_Result")

ALIVE_SECONDS = 15.0


class SharedThread(ThreadState):
    started: str | None = None
    alive_until: float = 0

    @property
    def has_lapsed(self) -> bool:
        """Whether the current turn was started, and nothing has been heard of it for a while."""
        is_started = self.started is not None and self.started == self.current_run_id
        return is_started and self.alive_until < time.time()

    def is_queued(self, run_id: str) -> bool:
        return run_id in self.queue and run_id != self.started

    def start(self, run_id: str) -> bool:
        """False unless it is this run's turn, and no process has started it."""
        if self.current_run_id != run_id or self.started == run_id:
            return False
        self.started = run_id
        self.keep_alive()
        return True

    def keep_alive(self) -> None:
        self.alive_until = time.time() + ALIVE_SECONDS

    def withdraw(self, run_id: str) -> bool:
        """Take out a turn that hasn't started."""
        if was_queued := self.is_queued(run_id):
            self.queue.remove(run_id)
        return was_queued

    def skip_if_lapsed(self, run_id: str) -> None:
        if self.has_lapsed and self.started == run_id:
            self.queue.remove(run_id)


class PortThreads:
    def __init__(self, port: StateStore) -> None:
        self._port = port

    def require_support(self) -> KeepsThreads:
        if not isinstance(self._port, KeepsThreads):
            message = "This store keeps no threads. Set state.use to sqlite or django.store."
            raise ValidationFailed(message, errors=[{"path": ["thread"], "message": message}])
        return self._port

    async def read(self, thread_id: str) -> SharedThread:
        _, value = await self.require_support().get_thread(thread_id) or (0, {})
        return SharedThread.model_validate(value)

    async def revise(self, thread_id: str, change: Callable[[SharedThread], _Result]) -> _Result:
        """`change` is called again if another process wrote the thread meanwhile."""
        port = self.require_support()
        while True:
            revision, before = await port.get_thread(thread_id) or (0, {})
            thread = SharedThread.model_validate(before)
            result = change(thread)
            after = thread.model_dump(mode="json")
            if after == before or await port.put_thread(thread_id, revision + 1, after):
                return result
