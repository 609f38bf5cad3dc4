from contextlib import aclosing

from dashboard.core import changes
from dashboard.core.changes import RESYNC, Change, watch
from dashboard.store.writer import write
from tests.support.stored import a_commit, a_request, an_event, create, voted


async def test_every_watcher_hears_of_every_commit(store):
    async with aclosing(watch()) as first, aclosing(watch()) as second:
        assert await anext(first) == await anext(second) == RESYNC
        await create(store)
        await store.commit(a_commit(events=[an_event(1)]))
        await store.commit(
            a_commit(status="awaiting_approval", requests=[a_request()], release=True)
        )
        await store.save_request(voted(a_request()))

        for watcher in (first, second):
            assert [await anext(watcher) for _ in range(5)] == [
                Change("acme", "run_1", status_changed=True),
                Change("acme", "run_1"),
                Change("acme", "run_1", requests_changed=True, status_changed=True),
                Change("acme", "run_1", requests_changed=True),
                Change("acme", "run_1", status_changed=True, queued=True),
            ]


async def test_a_watcher_that_falls_behind_is_told_to_resync(store, monkeypatch):
    monkeypatch.setattr(changes, "_MOST_UNREAD", 3)
    async with aclosing(watch()) as watcher:
        await anext(watcher)

        await write(lambda current: [current.announce(Change("acme", name)) for name in "abcde"])

        assert [await anext(watcher), await anext(watcher)] == [RESYNC, Change("acme", "e")]


async def test_a_gap_is_followed_by_a_resync(store):
    def lose_hints(current):
        if current.is_postgres:
            current.run(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND starts_with(query, 'LISTEN')"
            )
        else:
            current.run("INSERT INTO runs_changehint (payload) VALUES ('[]')")
            current.run("DELETE FROM runs_changehint")
            current.announce(Change("acme", "run_1"))

    async with aclosing(watch()) as watcher:
        await anext(watcher)

        await write(lose_hints)

        assert await anext(watcher) == RESYNC
