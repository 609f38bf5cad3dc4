"""The clients that wait on this server. One task looks after them all, however many they are."""

import asyncio
import secrets
from collections import defaultdict
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from dashboard.core.background import repeat, spawn
from dashboard.core.changes import watch
from dashboard.core.database import in_database
from dashboard.gateway import undelivered
from dashboard.gateway.callers import Caller
from dashboard.gateway.refusals import Refusal, unauthorized
from dashboard.store.writer import write
from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.actors import refreshed
from harnessweaver.errors import PolicyDenied, StoreUnavailable

# How often the server shows that it is alive, and checks its waiting clients' keys.
BEAT_SECONDS = 0.5

_KEY_GONE = (
    "The API key was revoked, or stopped working, while this call waited. The call itself is not "
    "withdrawn: the same principal can ask for it again with another key."
)


@dataclass(eq=False, slots=True)
class Wait:
    """One connection's wait for one run."""

    caller: Caller
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    run_id: str = ""
    # What makes calls equal. None with an idempotency key, which finds its run by itself.
    digest: str | None = None
    # Set once the run is stored, or never will be.
    stored: asyncio.Event = field(default_factory=asyncio.Event)
    # Set when there is anything new to look at.
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    run_changed: bool = False
    # Why the caller may no longer have the result.
    refusal: Refusal | None = None

    def check_access(self, actor: Actor | None) -> None:
        """Given the caller as they are now."""
        try:
            if actor is None:
                raise unauthorized(_KEY_GONE)
            require(actor, Action.RUN, self.caller.task)
        except (Refusal, PolicyDenied) as error:
            self.refusal = error if isinstance(error, Refusal) else Refusal.of(error)
            self.stirred.set()


class WaitingRoom:
    def __init__(self) -> None:
        self.server = secrets.token_hex(8)
        # The ids of the waits whose rows in the database are not free to be joined.
        self.taken: set[str] = set()
        self._waits: set[Wait] = set()
        self._following: defaultdict[str, set[Wait]] = defaultdict(set)
        self._leaving: dict[asyncio.Task[None], Wait] = {}
        self._keeper: asyncio.Task[None] | None = None
        self._follower: asyncio.Task[None] | None = None

    def enter(self, wait: Wait) -> None:
        self._waits.add(wait)
        self.taken.add(wait.id)
        self._keeper = self._keeper or spawn(self._keep())

    def follow(self, wait: Wait) -> None:
        """Stir the wait whenever any process changes its run."""
        self._following[wait.run_id].add(wait)
        self._follower = self._follower or spawn(repeat(self._follow))

    def leave(self, wait: Wait, *, delivered: bool) -> None:
        has_row = wait.digest is not None and bool(wait.run_id)
        self._waits.discard(wait)
        self._following[wait.run_id].discard(wait)
        if not self._following[wait.run_id]:
            del self._following[wait.run_id]
        # A delivered call's row stays taken until it is deleted.
        if not (has_row and delivered):
            self.taken.discard(wait.id)
        if has_row:
            task = spawn(self._record_leaving(wait, delivered=delivered))
            self._leaving[task] = wait
            task.add_done_callback(self._leaving.pop)

    async def until_stored(self, digest: str) -> None:
        """A client may leave and come back before its first call has a row to be found by."""
        for wait in [wait for wait in self._leaving.values() if wait.digest == digest]:
            await wait.stored.wait()

    async def _record_leaving(self, wait: Wait, *, delivered: bool) -> None:
        leave = partial(undelivered.leave, run_id=wait.run_id, waiter=wait.id, delivered=delivered)
        await wait.stored.wait()
        while True:
            with suppress(StoreUnavailable):
                await write(leave, wait.run_id)
                return self.taken.discard(wait.id)
            await asyncio.sleep(BEAT_SECONDS)

    async def _keep(self) -> None:
        """Most calls are over before the first beat, and so cost nothing here."""
        try:
            while self._waits:
                earlier = set(self._waits)
                await asyncio.sleep(BEAT_SECONDS)
                if self._waits:
                    with suppress(StoreUnavailable):
                        await write(partial(undelivered.beat, server=self.server))
                        await self._look_after(earlier & self._waits)
        finally:
            if self._follower is not None:
                self._follower.cancel()
            self._keeper = self._follower = None

    async def _look_after(self, waits: set[Wait]) -> None:
        actors = {wait.caller.actor.key_id: wait.caller.actor for wait in waits}
        now = await in_database(lambda: {key: refreshed(actor) for key, actor in actors.items()})
        for wait in waits:
            wait.check_access(now[wait.caller.actor.key_id])
            if wait.caller.runtime.draining:
                wait.stirred.set()

    async def _follow(self) -> None:
        async with aclosing(watch()) as changes:
            async for change in changes:
                for run_id in self._following if change.is_resync else (change.run_id,):
                    for wait in self._following.get(run_id, ()):
                        wait.run_changed = True
                        wait.stirred.set()


_rooms: WeakKeyDictionary[asyncio.AbstractEventLoop, WaitingRoom] = WeakKeyDictionary()


def waiting_room() -> WaitingRoom:
    loop = asyncio.get_running_loop()
    if loop not in _rooms:
        _rooms[loop] = WaitingRoom()
    return _rooms[loop]
