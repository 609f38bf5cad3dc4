"""The clients that wait on this server. One task looks after them all, however many they are."""

import asyncio
import logging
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
from dashboard.gateway.exchange import Exchange
from dashboard.gateway.refusals import Refusal, unauthorized
from dashboard.store.writer import write
from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.actors import refreshed
from harnessweaver.errors import PolicyDenied, StoreUnavailable

logger = logging.getLogger(__name__)

# How often the server shows that it is alive, and checks its waiting clients' keys.
BEAT_SECONDS = 0.5

_KEY_GONE = (
    "The API key was revoked, or stopped working, while this call waited. The call itself is not "
    "withdrawn: the same principal can ask for it again with another key."
)


@dataclass(eq=False, slots=True)
class Wait:
    """One connection's wait for one run."""

    exchange: Exchange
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
    # The request is over, and its client wasn't given a final result.
    has_ended_empty: bool = False
    # Why the caller may no longer have the result.
    refusal: Refusal | None = None

    @property
    def is_given_up(self) -> bool:
        return self.has_ended_empty or (self.exchange.has_left and not self.exchange.is_answered)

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
        # By digest and id, until a wait's end is recorded in its call's row.
        self._by_digest: dict[str, dict[str, Wait]] = {}
        self._waits: set[Wait] = set()
        self._following: defaultdict[str, set[Wait]] = defaultdict(set)
        self._leaving: set[asyncio.Task[None]] = set()
        self._keeper: asyncio.Task[None] | None = None
        self._follower: asyncio.Task[None] | None = None

    def enter(self, wait: Wait) -> None:
        self._waits.add(wait)
        self._keeper = self._keeper or spawn(self._keep())

    def follow(self, wait: Wait) -> None:
        """Stir the wait whenever any process changes its run."""
        self._following[wait.run_id].add(wait)
        self._follower = self._follower or spawn(repeat(self._follow))

    async def note_digest(self, wait: Wait, digest: str) -> None:
        """A client may give up and try again before its first call has a row to be found by."""
        equals = self._by_digest.setdefault(digest, {})
        given_up = [each for each in equals.values() if each.is_given_up]
        wait.digest, equals[wait.id] = digest, wait
        for each in given_up:
            await each.stored.wait()

    def waits_for(self, digest: str) -> list[Wait]:
        return list(self._by_digest.get(digest, {}).values())

    def leave(self, wait: Wait, *, delivered: bool) -> None:
        wait.has_ended_empty = not delivered
        self._waits.discard(wait)
        self._following[wait.run_id].discard(wait)
        if not self._following[wait.run_id]:
            del self._following[wait.run_id]
        if not wait.run_id:
            wait.stored.set()
        if wait.digest is not None:
            task = spawn(self._record_leaving(wait, wait.digest, delivered=delivered))
            self._leaving.add(task)
            task.add_done_callback(self._leaving.discard)

    async def _record_leaving(self, wait: Wait, digest: str, *, delivered: bool) -> None:
        leave = partial(undelivered.leave, run_id=wait.run_id, waiter=wait.id, delivered=delivered)
        await wait.stored.wait()
        while wait.run_id:
            with suppress(StoreUnavailable):
                await write(leave, wait.run_id)
                break
            await asyncio.sleep(BEAT_SECONDS)
        del self._by_digest[digest][wait.id]
        if not self._by_digest[digest]:
            del self._by_digest[digest]

    async def _keep(self) -> None:
        """Most calls are over before the first beat, and so cost nothing here."""
        try:
            while self._waits:
                earlier = set(self._waits)
                await asyncio.sleep(BEAT_SECONDS)
                try:
                    await self._look_after(earlier & self._waits)
                except StoreUnavailable:
                    continue
                except Exception:
                    logger.exception("The held calls could not be checked, and will be again.")
        finally:
            if self._follower is not None:
                self._follower.cancel()
            self._keeper = self._follower = None

    async def _look_after(self, waits: set[Wait]) -> None:
        if self._waits:
            await write(partial(undelivered.beat, server=self.server))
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
