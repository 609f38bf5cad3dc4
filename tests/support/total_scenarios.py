"""What must hold for running totals on every store. A subclass provides the fixture `any_store`."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

import harnessweaver as hw
from harnessweaver.errors import ToolError, ValidationFailed
from harnessweaver.testing import FakeTool
from tests.support.desk import FINANCE, Desk, cause, handled_by

CONTROLLER = hw.Principal(id="con", roles=("controller",))
DAILY = {"sum": "args.usd", "by": "args.vendor", "per": "24h", "max": 20_000}
ASKS = {"over": "require_approval", "approver_role": "controller"}
ONCE = {"by": "args.invoice", "per": "90d", "max": 1, **ASKS}
MARCH_3 = datetime(2026, 3, 3, 12, tzinfo=UTC)


async def pay_each(s, input):
    return [await s.tool(each.pop("tool", "refund"), **each) for each in map(dict, input)]


class Payables(Desk):
    """`outcomes` are raised by the next payments, in turn."""

    def __init__(self, store, *totals, manifest=None, **sections):
        self.outcomes = []

        def bank(**arguments):
            if self.outcomes:
                raise self.outcomes.pop(0)
            return "paid"

        fields = {"side_effect": "write_external", "totals": totals, **(manifest or {})}
        tasks = handled_by(f"{__name__}:pay_each")
        super().__init__(
            store=store, refund=FakeTool("refund", bank, **fields), tasks=tasks, **sections
        )
        self.clock.set(MARCH_3)

    async def pay(self, usd, vendor="Acme", tenant="default", **arguments):
        return await self.run([{"usd": usd, "vendor": vendor, **arguments}], tenant=tenant)

    async def fits(self, usd, vendor="Acme"):
        verdict = await self.harness.authorize("refund", {"usd": usd, "vendor": vendor})
        return verdict.decision == "allow"

    async def has_room_for_exactly(self, usd):
        return await self.fits(usd) and not await self.fits(usd + 0.01)

    def wait(self, **span):
        self.clock.set(self.clock.now() + timedelta(**span))


class TotalsOnAnyStore:
    async def test_a_total_spans_runs_and_restarts_and_slides(self, any_store):
        desk = Payables(any_store, DAILY)
        assert (await desk.pay(15_000)).ok
        desk.restart()
        desk.wait(hours=23)
        over = await desk.pay(5_000.01, " ACME ")
        assert (over.status, cause(over)) == ("blocked", "total_exceeded")
        assert over.error.message == (
            "This call would go over the total of $20,000 for each vendor in 24 hours."
        )
        assert (await desk.pay(5_000)).ok
        assert (await desk.pay(20_000, "Globex")).ok
        assert (await desk.pay(20_000, tenant="other")).ok
        desk.wait(hours=1)
        assert await desk.has_room_for_exactly(15_000)

    async def test_sums_are_exact_and_a_negative_amount_makes_no_room(self, any_store):
        desk = Payables(any_store, DAILY | {"max": 0.3})
        results = [await desk.pay(usd) for usd in (0.1, "0.2", -5, 1e-30)]
        assert [each.status for each in results] == ["completed"] * 3 + ["blocked"]

    async def test_of_racing_payments_exactly_those_that_fit_are_made(self, any_store):
        desk = Payables(any_store, DAILY)
        results = await asyncio.gather(*(desk.pay(3_000) for _ in range(20)))
        assert desk.paid == [3_000] * 6
        assert [cause(each) for each in results].count("total_exceeded") == 14

    async def test_equal_calls_of_one_run_count_twice_and_a_later_pass_adds_nothing(
        self, any_store
    ):
        approval = {"when": "args.usd == 1", "approver_role": "finance"}
        desk = Payables(any_store, DAILY, manifest={"approval": approval})
        waiting = await desk.run([{"usd": usd, "vendor": "Acme"} for usd in (4_000, 4_000, 1)])
        desk.restart()
        assert (await desk.answer(waiting)).ok
        assert await desk.has_room_for_exactly(11_999)

    async def test_a_call_that_failed_gives_its_share_back(self, any_store):
        desk = Payables(any_store, DAILY)
        desk.outcomes = [ToolError("The account is closed")]
        await desk.pay(20_000)
        assert await desk.has_room_for_exactly(20_000)

    @pytest.mark.parametrize(
        ("answer", "then", "room"),
        [
            ("happened", [], 5_000),
            ("stop", [], 5_000),
            ("retry", [], 5_000),
            ("retry", [ToolError("Refused")], 20_000),
        ],
    )
    async def test_an_unknown_outcome_keeps_its_share_until_it_is_settled(
        self, any_store, answer, then, room
    ):
        desk = Payables(any_store, DAILY)
        desk.outcomes = [ConnectionResetError(), *then]
        waiting = await desk.pay(15_000)
        assert waiting.approval.kind == "unknown_outcome"
        assert await desk.has_room_for_exactly(5_000)
        desk.restart()
        await desk.answer(waiting, answer)
        assert await desk.has_room_for_exactly(room)

    async def test_a_second_attempt_is_checked_against_the_total_of_its_own_day(self, any_store):
        desk = Payables(any_store, DAILY, approvals={"timeout": "9d"})
        desk.outcomes = [ConnectionResetError(), ConnectionResetError()]
        first, second = await desk.pay(9_000), await desk.pay(9_000)
        desk.wait(days=2)
        assert (await desk.pay(10_000)).ok
        assert (await desk.answer(first, "retry")).ok
        assert cause(await desk.answer(second, "retry")) == "total_exceeded"
        assert await desk.has_room_for_exactly(1_000)

    async def test_a_second_attempt_that_goes_over_needs_the_total_s_approver(self, any_store):
        desk = Payables(any_store, DAILY | ASKS, approvals={"timeout": "9d"})
        desk.outcomes = [ConnectionResetError()]
        waiting = await desk.pay(15_000)
        desk.wait(days=2)
        assert (await desk.pay(10_000)).ok
        again = await desk.answer(waiting, "retry")
        assert "This makes $25,000 of $20,000" in again.approval.reason
        assert (again.approval.approver_role, len(desk.paid)) == ("controller", 2)
        assert (await desk.answer(again, "retry", by=CONTROLLER)).ok

    async def test_a_quorum_can_agree_to_a_second_attempt_at_a_higher_total(self, any_store):
        desk = Payables(any_store, DAILY | ASKS | {"quorum": 2})
        pair = [CONTROLLER, hw.Principal(id="con2", roles=("controller",))]

        async def answered_by_both(result, decision):
            for person in pair:
                result = await desk.answer(result, decision, by=person)
            return result

        desk.outcomes = [ConnectionResetError()]
        unknown = await answered_by_both(await desk.pay(21_000), "approve")
        assert (await answered_by_both(await desk.pay(1_000), "approve")).ok
        again = await answered_by_both(unknown, "retry")
        assert "This makes $22,000" in again.approval.reason
        assert (await answered_by_both(again, "retry")).ok

    async def test_an_approved_call_is_checked_again_and_holds_nothing_while_it_waits(
        self, any_store
    ):
        approval = {"when": "args.usd > 5000", "approver_role": "finance"}
        desk = Payables(any_store, DAILY, manifest={"approval": approval})
        await desk.pay(400)
        waiting = await desk.pay(18_000)
        (total,) = waiting.approval.totals
        assert total.text == "This makes $18,400 of $20,000 for Acme in 24 hours"
        with pytest.raises(ValidationFailed, match="over the total"):
            await desk.answer(waiting, "edit", edited_args={"usd": 19_601, "vendor": "Acme"})
        assert (await desk.pay(5_000)).ok
        assert cause(await desk.answer(waiting)) == "total_exceeded"
        assert desk.paid == [400, 5_000]

    async def test_a_person_is_asked_again_if_the_total_has_grown(self, any_store):
        desk = Payables(any_store, DAILY | ASKS)
        await desk.pay(18_000)
        waiting = await desk.pay(3_000)
        assert waiting.approval.reason == "This makes $21,000 of $20,000 for Acme in 24 hours"
        await desk.pay(1_000)
        again = await desk.answer(waiting, by=CONTROLLER)
        assert again.approval.reason == "This makes $22,000 of $20,000 for Acme in 24 hours"
        assert desk.paid == [18_000, 1_000]
        assert (await desk.answer(again, by=CONTROLLER)).ok
        assert desk.paid == [18_000, 1_000, 3_000]

    async def test_a_vote_given_under_the_limit_does_not_pass_a_call_that_is_now_over(
        self, any_store
    ):
        approval = {"when": "args.usd > 5000", "approver_role": "finance"}
        desk = Payables(any_store, DAILY | ASKS, manifest={"approval": approval})
        by_finance, by_both = await desk.pay(16_000), await desk.pay(16_000)
        await desk.pay(5_000)
        both = hw.Principal(id="both", roles=("finance", "controller"))
        assert (await desk.answer(by_both, by=both)).status == "awaiting_approval"
        again = await desk.answer(by_finance, by=FINANCE)
        assert (again.approval.approver_role, desk.paid) == ("controller", [5_000])
        assert (await desk.answer(again, by=CONTROLLER)).ok

    async def test_two_runs_cannot_pay_one_invoice_unasked(self, any_store):
        desk = Payables(any_store, ONCE)
        results = await asyncio.gather(desk.pay(5, invoice=7781), desk.pay(5, invoice=7781.0))
        assert sorted(each.status for each in results) == ["awaiting_approval", "completed"]
        desk.wait(days=30)
        waiting = await desk.pay(6, invoice="7781 \u200b")
        assert waiting.approval.reason == "Invoice 7781 was paid on 3 March"
        paid = next(each for each in results if each.ok)
        assert waiting.approval.totals[0].earlier_run_id == paid.run_id
        assert desk.paid == [5]

    async def test_changing_the_limit_or_moving_the_total_resets_nothing(self, any_store):
        desk = Payables(any_store, DAILY)
        await desk.pay(15_000)
        shared = [DAILY | {"tools": ["refund"], "max": 16_000, "per": "2d"}]
        desk.restart(tools={"totals": shared})
        assert await desk.has_room_for_exactly(1_000)
        await desk.pay(500)
        assert await desk.has_room_for_exactly(500)


class TotalsOnDurableStores(TotalsOnAnyStore):
    @pytest.mark.parametrize(("answer", "room"), [("happened", 5_000), ("not_happened", 20_000)])
    async def test_a_share_is_settled_after_its_run_has_ended(self, any_store, answer, room):
        desk = Payables(any_store, DAILY)
        desk.outcomes = [ConnectionResetError()]
        waiting = await desk.pay(15_000)
        await desk.harness.cancel(waiting.run_id)
        assert await desk.has_room_for_exactly(5_000)
        await desk.answer(waiting, answer)
        assert await desk.has_room_for_exactly(room)
