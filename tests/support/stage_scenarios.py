"""What must hold for stages on every store. A subclass provides the fixture `any_store`."""

import pytest

import harnessweaver as hw
from harnessweaver.errors import PolicyDenied
from harnessweaver.testing import tool_call
from tests.support.desk import Desk, cause, refund_tool


def person(name, *roles):
    return hw.Principal(id=name, roles=roles)


MANAGER, CFO = person("mia", "manager"), person("cleo", "cfo")
BOTH = person("bo", "manager", "cfo")
DEPUTY, OTHER_DEPUTY = person("dee", "deputy"), person("don", "deputy")
CHAIN = [{"approver_role": "manager"}, {"approver_role": "cfo", "when": "args.usd > 10000"}]
CFO_RULE = {"id": "cfo", "when": "true", "effect": "require_approval", "approver_role": "cfo"}


class Payments(Desk):
    """Pays `usd` under this `approval`, and lists whom its channel was told to ask."""

    def __init__(self, approval, *, usd=15_000, result="paid", approvals=(), **sections):
        self.told = []
        told = self.told

        @hw.provider(port="ApprovalChannel", name="listing")
        class Listing:
            async def notify(self, request, env):
                told.append(request.approver_role)

        super().__init__(
            tool_call("refund", usd=usd),
            "Done. Write to ap@example.com.",
            refund=refund_tool(result, approval=approval),
            items={"providers": [Listing], **sections.pop("items", {})},
            approvals={"use": "desk.listing", **dict(approvals)},
            **sections,
        )

    async def refuses(self, waiting, by, why, decision="approve"):
        with pytest.raises(PolicyDenied, match=why):
            await self.answer(waiting, decision, by=by)

    async def after(self, time, waiting):
        self.clock.advance(time)
        for run_id in await self.runtime.sweep():
            await self.runtime.advance(run_id)
        return await self.harness.result(waiting.run_id)


def lost_once():
    errors = [TimeoutError()]

    def pay(usd):
        if errors:
            raise errors.pop()
        return "paid"

    return pay


class OnAnyStore:
    async def test_stages_are_answered_in_order_and_told_in_turn(self, any_store):
        desk = Payments({"stages": CHAIN}, store=any_store)
        waiting = await desk.run()
        assert (waiting.approval.stage, desk.told) == (1, ["manager"])
        await desk.refuses(waiting, CFO, "not your turn")
        await desk.refuses(waiting, CFO, "not your turn", "reject")
        desk.restart()
        waiting = await desk.answer(waiting, by=MANAGER)
        assert (waiting.approval.approver_role, waiting.approval.stage) == ("cfo", 2)
        assert (desk.told, desk.paid) == (["manager", "cfo"], [])
        assert (await desk.answer(waiting, by=CFO)).ok
        assert desk.paid == [15_000]

    async def test_nobody_counts_in_two_stages(self, any_store):
        desk = Payments({"stages": CHAIN}, store=any_store)
        waiting = await desk.answer(await desk.run(), by=BOTH)
        await desk.refuses(waiting, BOTH, "already approved")
        assert desk.paid == []

    async def test_an_edit_out_of_turn_starts_the_chain_again(self, any_store):
        desk = Payments({"stages": CHAIN}, store=any_store)
        waiting = await desk.answer(await desk.run(), by=MANAGER)
        waiting = await desk.answer(waiting, "edit", by=CFO, edited_args={"usd": 14_000})
        assert waiting.approval.approver_role == "manager"
        waiting = await desk.answer(waiting, by=MANAGER)
        assert desk.paid == []
        assert (await desk.answer(waiting, by=CFO)).ok
        assert desk.paid == [14_000]

    async def test_one_deputy_does_not_stand_in_for_two_roles(self, any_store):
        desk = Payments(
            {"approver_role": "manager"},
            store=any_store,
            policy={"rules": [CFO_RULE]},
            approvals={"escalate_after": "1h", "escalate_to": "deputy"},
        )
        waiting = await desk.after("1h", await desk.run())
        waiting = await desk.answer(waiting, by=DEPUTY)
        assert (waiting.status, desk.paid) == ("awaiting_approval", [])
        waiting = await desk.after("1h", waiting)
        await desk.refuses(waiting, DEPUTY, "already approved")
        assert (await desk.answer(waiting, by=OTHER_DEPUTY)).ok

    @pytest.mark.parametrize("second", [MANAGER, CFO])
    async def test_distinct_approvers_are_two_people(self, any_store, second):
        desk = Payments(
            {"approver_role": "manager"},
            store=any_store,
            policy={"rules": [CFO_RULE]},
            approvals={"distinct_approvers": True},
        )
        waiting = await desk.answer(await desk.run(), by=BOTH)
        assert desk.paid == []
        await desk.refuses(waiting, BOTH, "already approved")
        assert (await desk.answer(waiting, by=second)).ok

    async def test_running_it_again_takes_the_payment_s_quorum(self, any_store):
        approval = {"approver_role": "manager", "quorum": 2}
        desk = Payments(approval, result=lost_once(), store=any_store)
        unknown = await desk.answer(await desk.answer(await desk.run(), by=MANAGER), by=BOTH)
        unknown = await desk.answer(unknown, "retry", by=MANAGER)
        assert (len(desk.paid), unknown.approval.kind) == (1, "unknown_outcome")
        await desk.refuses(unknown, MANAGER, "already", "retry")
        assert (await desk.answer(unknown, "retry", by=BOTH)).ok
        assert len(desk.paid) == 2

    @pytest.mark.parametrize(("last", "payments"), [("retry", 2), ("happened", 1), ("stop", 1)])
    async def test_running_it_again_takes_the_chain_and_other_answers_one_person(
        self, any_store, last, payments
    ):
        desk = Payments({"stages": CHAIN}, result=lost_once(), store=any_store)
        unknown = await desk.answer(await desk.answer(await desk.run(), by=MANAGER), by=CFO)
        await desk.refuses(unknown, CFO, "not your turn", "retry")
        if last == "retry":
            unknown = await desk.answer(unknown, "retry", by=MANAGER)
            assert len(desk.paid) == 1
        ended = await desk.answer(unknown, last, by=CFO)
        assert (ended.status.is_terminal, len(desk.paid)) == (True, payments)

    async def test_each_stage_has_its_own_times(self, any_store):
        stages = [
            {"approver_role": "manager", "timeout": "2h"},
            {"approver_role": "cfo", "timeout": "3d", "on_timeout": "reject"}
            | {"escalate_after": "1d", "escalate_to": "deputy"},
        ]
        desk = Payments({"stages": stages}, store=any_store)
        waiting = await desk.answer(await desk.after("1h", await desk.run()), by=MANAGER)
        assert (waiting.approval.expires_at - desk.clock.now()).days == 3
        assert (await desk.after("23h", waiting)).approval.approver_role == "cfo"
        assert (await desk.after("1h", waiting)).approval.approver_role == "deputy"
        ended = await desk.after("2d", waiting)
        assert (ended.status, cause(ended), desk.paid) == ("blocked", "approval_timeout", [])

    async def test_a_deputy_answers_only_the_stage_that_was_passed_on(self, any_store):
        first = {"approver_role": "manager", "escalate_after": "1h", "escalate_to": "deputy"}
        desk = Payments({"stages": [first, CHAIN[1]]}, store=any_store)
        waiting = await desk.after("1h", await desk.run())
        await desk.refuses(waiting, MANAGER, "role deputy")
        waiting = await desk.answer(waiting, by=DEPUTY)
        await desk.refuses(waiting, OTHER_DEPUTY, "role cfo")
        assert (await desk.answer(waiting, by=CFO)).ok
