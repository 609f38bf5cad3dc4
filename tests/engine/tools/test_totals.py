from datetime import UTC, datetime

import pytest

import harnessweaver as hw
from harnessweaver.contract.ports import StateStore
from harnessweaver.errors import RunBlocked, RunEscalated, SpecError
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore
from tests.support.desk import cause
from tests.support.total_scenarios import (
    ASKS,
    CONTROLLER,
    DAILY,
    ONCE,
    Payables,
    TotalsOnAnyStore,
    TotalsOnDurableStores,
)

IBAN = "DE89 3704 0044 0532 0130 00"


class TestInMemory(TotalsOnDurableStores):
    @pytest.fixture
    def any_store(self):
        return MemoryStore()


class TestInSqlite(TotalsOnAnyStore):
    @pytest.fixture
    async def any_store(self, tmp_path):
        store = SqliteStore(SqliteConfig(path=tmp_path / "runs.db"))
        yield store
        await store.aclose()


def test_a_store_that_cannot_keep_totals_refuses_the_spec_at_load():
    names = [name for name in vars(StateStore) if not name.startswith("_")]
    stranger = type("Stranger", (), {name: getattr(MemoryStore, name) for name in names})()
    with pytest.raises(SpecError, match="its store Stranger can't keep them"):
        Payables(stranger, DAILY)
    Payables(stranger)


@pytest.mark.parametrize(
    "arguments",
    [
        {"vendor": "Acme"},
        {"usd": "lots", "vendor": "Acme"},
        {"usd": True, "vendor": "Acme"},
        {"usd": 5},
        {"usd": 5, "vendor": None},
        {"usd": 5, "vendor": {"name": "Acme"}},
        {"usd": 5, "vendor": "[IBAN]"},
        {"usd": 5, "vendor": "to [EMAIL]"},
    ],
)
async def test_a_call_that_cannot_be_counted_is_over(arguments):
    assert cause(await Payables(None, DAILY).run([arguments])) == "total_exceeded"
    desk = Payables(None, DAILY | ASKS)
    waiting = await desk.run([arguments])
    assert "counts as over" in waiting.approval.reason
    assert (await desk.answer(waiting, by=CONTROLLER)).ok


@pytest.mark.parametrize(
    ("per", "last_moment", "words"),
    [
        # The clocks go forward in Berlin on this day, so it has 23 hours.
        ("day", datetime(2026, 3, 29, 21, 59, 59, tzinfo=UTC), "on 29 March"),
        ("month", datetime(2026, 3, 31, 21, 59, 59, tzinfo=UTC), "in March"),
    ],
)
async def test_a_day_or_a_month_ends_at_midnight_in_its_zone(per, last_moment, words):
    desk = Payables(None, DAILY | ASKS | {"per": per, "zone": "Europe/Berlin"})
    desk.clock.set(datetime(2026, 3, 28, 23, tzinfo=UTC))
    await desk.pay(20_000)
    desk.clock.set(last_moment)
    assert (await desk.pay(1)).approval.reason.endswith(f"for Acme {words}")
    desk.wait(seconds=1)
    assert await desk.has_room_for_exactly(20_000)


async def test_several_tools_add_to_one_total():
    desk = Payables(None)
    desk.restart(tools={"totals": [DAILY | {"id": "daily", "tools": ["refund", "email"]}]})
    await desk.pay(15_000, tool="email")
    assert (await desk.pay(6_000)).error.details["source"] == "tools.totals[daily]"


async def test_a_calculated_amount_carries_no_binary_dust():
    desk = Payables(None, DAILY | {"sum": "args.usd * 3.0", "max": 0.3})
    assert (await desk.pay(0.1)).ok


async def test_a_list_keeps_a_total_for_each_combination():
    desk = Payables(None, ONCE | {"by": "[args.vendor, args.invoice]"})
    for vendor, invoice in (("A", 11), ("A1", 1), ("B", 11)):
        assert (await desk.pay(5, vendor, invoice=invoice)).ok
    reason = (await desk.pay(5, "a", invoice="11")).approval.reason
    assert reason == "Vendor and invoice a, 11 was paid on 3 March"


async def test_a_total_can_be_kept_for_each_end_user_whose_name_is_masked():
    desk = Payables(None, DAILY | ASKS | {"by": "end_user", "max": 100})
    results = [await desk.run([{"usd": 60}], end_user=n) for n in ("cus_ann", "cus_bob", "cus_ann")]
    assert [each.ok for each in results] == [True, True, False]
    assert results[2].approval.reason == "This makes $120 of $100 for c… in 24 hours"


async def test_personal_data_is_stored_and_shown_masked(tmp_path):
    store = SqliteStore(SqliteConfig(path=tmp_path / "runs.db"))
    desk = Payables(store, DAILY | ASKS)
    await desk.pay(20_000, IBAN)
    waiting = await desk.pay(1, IBAN.replace(" ", "").lower())
    assert "for DE89 … 3000 in" in waiting.approval.reason
    (row,) = await store._run("SELECT fingerprint || label FROM shares")
    await store.aclose()
    assert (row[:3], row[27:]) == ("fp_", "DE89 … 3000")


async def test_an_earlier_payment_of_unknown_outcome_is_not_said_to_have_been_made():
    desk = Payables(None, ONCE)
    desk.outcomes = [ConnectionResetError()]
    unknown = await desk.pay(5, invoice=1)
    assert "may have been paid" in (await desk.pay(5, invoice=1)).approval.reason
    await desk.answer(unknown, "happened")
    assert "was paid" in (await desk.pay(5, invoice=1)).approval.reason


async def test_an_edit_that_raises_the_amount_is_shown_its_new_total():
    desk = Payables(None, DAILY | ASKS)
    edit = {"usd": 30_000, "vendor": "Acme"}
    again = await desk.answer(await desk.pay(21_000), "edit", by=CONTROLLER, edited_args=edit)
    assert again.approval.reason.startswith("This makes $30,000 of")
    assert (await desk.answer(again, by=CONTROLLER)).ok
    assert desk.paid == [30_000]


async def test_a_reading_tool_counts_too():
    desk = Payables(None, {"per": "1h", "max": 2}, manifest={"side_effect": "read"})
    assert [(await desk.pay(1)).ok for _ in range(3)] == [True, True, False]


@pytest.mark.parametrize(("total", "halt"), [(DAILY, RunBlocked), (DAILY | ASKS, RunEscalated)])
async def test_an_inline_session_is_held_to_the_total(total, halt):
    desk = Payables(None, total)
    async with desk.harness.session() as s:
        await s.tool("refund", usd=15_000, vendor="Acme")
    with pytest.raises(halt):
        async with desk.harness.session() as s:
            await s.tool("refund", usd=15_000, vendor="Acme")
    assert desk.paid == [15_000]


async def test_authorize_can_count_earlier_calls_and_keeps_none_of_them():
    desk, arguments = Payables(None, DAILY), {"usd": 12_000, "vendor": "Acme"}
    earlier = [hw.ToolCall(id="1", name="refund", arguments=arguments)]
    verdict = await desk.harness.authorize("refund", arguments, earlier=earlier)
    assert (verdict.decision, verdict.code, verdict.step) == ("block", "total_exceeded", 5)
    assert await desk.has_room_for_exactly(20_000)


async def test_a_replay_meets_the_total_as_the_run_did_and_changes_nothing():
    desk = Payables(None, DAILY | ASKS, state={"record": True})
    first, waiting = await desk.pay(18_000), await desk.pay(3_000)
    await desk.pay(1_000)
    twice = await desk.answer(await desk.answer(waiting, by=CONTROLLER), by=CONTROLLER)
    desk.wait(days=2)
    for result in (first, twice):
        assert (await desk.harness.replay(result.run_id)).verdict == "same"
    desk.restart(tools={"totals": [DAILY | {"tools": ["refund"]}]})
    assert (await desk.harness.replay(twice.run_id)).verdict == "blocked"
    assert await desk.has_room_for_exactly(20_000)
