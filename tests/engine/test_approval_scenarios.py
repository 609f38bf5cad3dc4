import pytest

from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore
from tests.support import approval_scenarios


class TestInMemory(approval_scenarios.OnDurableStores):
    @pytest.fixture
    def any_store(self):
        return MemoryStore()


class TestWithOnlyThePort(approval_scenarios.OnAnyStore):
    @pytest.fixture
    async def any_store(self, tmp_path):
        store = SqliteStore(SqliteConfig(path=tmp_path / "runs.db"))
        yield store
        await store.aclose()
