import pytest

from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore
from harnessweaver.testing import tool_call
from tests.support.desk import Desk


@pytest.mark.parametrize("kind", ["django", "sqlite", "memory"])
async def test_ended_recorded_runs_are_listed_newest_first(kind, store, tmp_path):
    if kind != "django":
        store = (
            MemoryStore() if kind == "memory" else SqliteStore(SqliteConfig(path=tmp_path / "s"))
        )
    desk = Desk(tool_call("refund", usd=500), "Done.", store=store, state={"record": True})
    await desk.run()
    listed = []
    for tenant in ("a", "b", "a"):
        desk.clock.advance("1s")
        listed.insert(0, ((await desk.run(tenant=tenant)).run_id, tenant))
    desk.restart(state={})
    await desk.run()

    async def found(app="desk", limit=9, **only):
        return list(await store.recorded_runs(app, limit=limit, **only))

    assert (await found(), await found(limit=2, task="refund")) == (listed, listed[:2])
    assert await found(tenant="b") == [listed[1]]
    assert await found("other") == await found(task="other") == []
    await store.aclose()
