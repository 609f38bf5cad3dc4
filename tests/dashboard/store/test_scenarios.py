import pytest

from tests.support.approval_scenarios import OnDurableStores


class TestOnTheDjangoStore(OnDurableStores):
    @pytest.fixture
    def any_store(self, store):
        return store
