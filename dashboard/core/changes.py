"""Hints that a run changed, from any process. Readers get the details from the database."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from weakref import WeakKeyDictionary

from django.db import connection

from dashboard.core.background import repeat, spawn
from dashboard.core.database import connection_options, outages_as_unavailable, uses_postgres
from dashboard.core.hints import CHANNEL, RESYNC, Change, read_hint
from dashboard.core.sql import Sql, read

__all__ = ["RESYNC", "Change", "watch"]

_POLL_SECONDS = 0.04
_RECONNECT_SECONDS = 0.5
_MOST_UNREAD = 5_000


class _Feed:
    """One listener for all the watchers of an event loop."""

    def __init__(self) -> None:
        self.watchers: set[asyncio.Queue[Change]] = set()
        self.is_listening = False
        self.task = spawn(repeat(self._listen, _RECONNECT_SECONDS))

    def _publish(self, changes: Iterable[Change]) -> None:
        for change in changes:
            for unread in self.watchers:
                if unread.qsize() < _MOST_UNREAD:
                    unread.put_nowait(change)
                    continue
                while not unread.empty():
                    unread.get_nowait()
                unread.put_nowait(RESYNC)

    def _begin(self) -> None:
        self.is_listening = True
        self._publish([RESYNC])

    async def _listen(self) -> None:
        try:
            await (self._listen_to_postgres() if uses_postgres() else self._poll_sqlite())
        finally:
            self.is_listening = False

    async def _poll_sqlite(self) -> None:
        """SQLite has one writer at a time, so hints are committed in the order of their ids."""
        seen = await read(_newest_id)
        self._begin()
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for number, hint in await read(_hints_after, seen):
                self._publish(read_hint(hint) if number == seen + 1 else [RESYNC, *read_hint(hint)])
                seen = number

    async def _listen_to_postgres(self) -> None:
        import psycopg

        with outages_as_unavailable():
            connecting = psycopg.AsyncConnection.connect(**connection_options(), autocommit=True)
            async with await connecting as listener:
                await listener.execute(f"LISTEN {CHANNEL}")
                # After a restart the pool would find its dead connections slowly, one per request.
                if pool := getattr(connection, "pool", None):
                    with suppress(psycopg.Error):
                        await asyncio.to_thread(pool.check)
                self._begin()
                async for notification in listener.notifies():
                    self._publish(read_hint(notification.payload))


def _newest_id(sql: Sql) -> int:
    return sum(sql.column("SELECT seq FROM sqlite_sequence WHERE name = 'runs_changehint'"))


def _hints_after(sql: Sql, seen: int) -> list[tuple[int, str]]:
    return sql.all("SELECT id, payload FROM runs_changehint WHERE id > :id ORDER BY id", id=seen)


_feeds: WeakKeyDictionary[asyncio.AbstractEventLoop, _Feed] = WeakKeyDictionary()


async def watch() -> AsyncGenerator[Change, None]:
    """Yields RESYNC once it is listening and after any gap, and a Change for each commit."""
    loop = asyncio.get_running_loop()
    if (feed := _feeds.get(loop)) is None:
        feed = _feeds[loop] = _Feed()
    unread: asyncio.Queue[Change] = asyncio.Queue()
    feed.watchers.add(unread)
    if feed.is_listening:
        unread.put_nowait(RESYNC)
    try:
        while True:
            yield await unread.get()
    finally:
        feed.watchers.remove(unread)
        if not feed.watchers:
            del _feeds[loop]
            feed.task.cancel()
