import pytest

from tests.support import stage_scenarios, thread_scenarios
from tests.support.approval_scenarios import OnDurableStores


class TestOnTheDjangoStore(OnDurableStores):
    @pytest.fixture
    def any_store(self, store):
        return store


class TestStagesOnTheDjangoStore(stage_scenarios.OnAnyStore):
    @pytest.fixture
    def any_store(self, store):
        return store


class TestThreadsOnTheDjangoStore(thread_scenarios.OnDurableStores):
    @pytest.fixture
    def any_store(self, store):
        return store
