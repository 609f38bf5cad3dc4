from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from harnessweaver.contract.durable import LeaseLost, RunCommit
from harnessweaver.contract.totals import Share, ShareState, TotalReservation, TotalWindow
from tests.support.total_scenarios import DAILY, MARCH_3, Payables, TotalsOnDurableStores

WINDOW = TotalWindow("default", "series", "fp", MARCH_3)


class TestOnTheDjangoStore(TotalsOnDurableStores):
    @pytest.fixture
    def any_store(self, store):
        return store


async def test_a_reservation_dies_with_its_lease_and_a_former_holder_changes_nothing(store):
    run_id = await Payables(store, DAILY).runtime.enqueue("refund", [])
    store.lease_time = timedelta(0)
    share = Share("key", "series", "default", "fp", "", Decimal(7), None, run_id, MARCH_3, MARCH_3)

    async def reserve(claim):
        reservation = TotalReservation(run_id, claim.fence, "key", [share], [WINDOW], [None])
        await store.reserve_totals(reservation)

    async def mark(claim, state):
        commit = RunCommit(run_id, claim.fence, MARCH_3, claim.run.record.status, {})
        await store.commit(replace(commit, shares={"key": state}))

    async def used():
        return (await store.use_of_totals([WINDOW], "another"))[0].used

    first = await store.acquire(run_id)
    await reserve(first)
    assert await used() == 7
    second = await store.acquire(run_id)
    assert await used() == 0
    with pytest.raises(LeaseLost):
        await reserve(first)
    await reserve(second)
    await mark(second, ShareState.STARTED)
    third = await store.acquire(run_id)
    with pytest.raises(LeaseLost):
        await mark(second, ShareState.GIVEN_BACK)
    await reserve(third)
    await store.acquire(run_id)
    assert await used() == 7
