"""Relays committed changes into this process's Channels groups, one group for each tenant."""

import asyncio
import hashlib
from collections import defaultdict, deque
from contextlib import aclosing
from weakref import WeakKeyDictionary

from channels.layers import BaseChannelLayer

from dashboard.core.background import repeat, spawn
from dashboard.core.changes import watch
from dashboard.core.database import in_database
from dashboard.live.updates import announcement, read_banners, read_resync, read_update

KEEPALIVE_SECONDS = 5.0
_SHORTEST_PAUSE = 0.025
_RETRY_SECONDS = 0.5
_REMEMBERED_ARRIVALS = 1_000


def _group(tenant: str) -> str:
    return f"tenant.{hashlib.sha256(tenant.encode()).hexdigest()}"


class Relay:
    """Runs from its first socket to its last, so a process that nobody watches does nothing."""

    def __init__(self, layer: BaseChannelLayer) -> None:
        self._layer = layer
        self._sockets: dict[str, set[str]] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._changed: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        self._behind: set[str] = set()
        self._due = asyncio.Event()
        self._announced: deque[str] = deque(maxlen=_REMEMBERED_ARRIVALS)

    async def join(self, tenant: str, channel: str) -> None:
        """Channels expires group memberships, so a socket calls this again at each recheck."""
        self._sockets.setdefault(tenant, set()).add(channel)
        if not self._tasks:
            self._tasks = [
                spawn(repeat(self._collect, _RETRY_SECONDS)),
                spawn(repeat(self._deliver, _RETRY_SECONDS)),
                spawn(repeat(self._keepalive, KEEPALIVE_SECONDS)),
            ]
        await self._layer.group_add(_group(tenant), channel)

    async def leave(self, tenant: str, channel: str) -> None:
        self._sockets[tenant].discard(channel)
        if not self._sockets[tenant]:
            del self._sockets[tenant]
        if not self._sockets:
            while self._tasks:
                self._tasks.pop().cancel()
            del _relays[asyncio.get_running_loop()]
        await self._layer.group_discard(_group(tenant), channel)

    async def _collect(self) -> None:
        async with aclosing(watch()) as changes:
            async for change in changes:
                if change.is_resync:
                    self._behind.update(self._sockets)
                elif change.tenant in self._sockets:
                    runs = self._changed[change.tenant]
                    runs[change.run_id] = change.requests_changed or runs.get(change.run_id, False)
                else:
                    continue
                self._due.set()

    async def _deliver(self) -> None:
        """The first change goes out at once, and those that follow it closely go together."""
        loop = asyncio.get_running_loop()
        while True:
            await self._due.wait()
            self._due.clear()
            started = loop.time()
            try:
                for tenant in self._behind | self._changed.keys():
                    await self._tell(tenant)
            except Exception:
                self._behind.update(self._sockets)
                self._due.set()
                raise
            # Under a flood this leaves at least half of the time to the runs themselves.
            await asyncio.sleep(max(_SHORTEST_PAUSE, loop.time() - started))

    async def _tell(self, tenant: str) -> None:
        if tenant in self._behind:
            self._behind.remove(tenant)
            await self._send(tenant, "update", await in_database(read_resync, tenant))
        if changed := self._changed.pop(tenant, None):
            update = await in_database(read_update, tenant, changed, frozenset(self._announced))
            self._announced.extend(announcement(new.request) for new in update.arrivals)
            await self._send(tenant, "update", update)

    async def _keepalive(self) -> None:
        """Tell pages that the connection is alive, and bring their banners up to date."""
        for tenant in list(self._sockets):
            await self._send(tenant, "keepalive", await in_database(read_banners, tenant))

    async def _send(self, tenant: str, kind: str, content: object) -> None:
        await self._layer.group_send(_group(tenant), {"type": f"live.{kind}", "content": content})


_relays: WeakKeyDictionary[asyncio.AbstractEventLoop, Relay] = WeakKeyDictionary()


def relay_for(layer: BaseChannelLayer) -> Relay:
    loop = asyncio.get_running_loop()
    if loop not in _relays:
        _relays[loop] = Relay(layer)
    return _relays[loop]
