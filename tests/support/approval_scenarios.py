"""What must hold for approvals on every store. A subclass provides the fixture `any_store`."""

import asyncio
from datetime import UTC, datetime
from decimal import Decimal

import pytest

import harnessweaver as hw
from harnessweaver.engine import answer_request
from harnessweaver.errors import NotFound, PolicyDenied, ToolError, ValidationFailed
from harnessweaver.testing import FakeTool, tool_call
from tests.support.desk import (
    AMOUNT,
    CLERK,
    FINANCE,
    SECOND,
    Desk,
    cause,
    handled_by,
    notes,
    refund_tool,
)

CAP = {"rules": [{"id": "cap", "when": "args.usd > 10000", "effect": "deny"}]}


def refunds(*amounts):
    return [tool_call("refund", usd=usd) for usd in amounts]


class OnAnyStore:
    async def test_a_turn_is_not_repeated_after_a_wait_and_a_restart(self, any_store):
        desk = Desk([tool_call("email"), *refunds(500)], "Done.", store=any_store)
        waiting = await desk.run()
        assert (waiting.status, desk.paid) == ("awaiting_approval", [])
        assert waiting.approval.call.arguments == {"usd": 500}
        assert waiting.approval.approver_role == "finance"
        desk.restart()
        done = await desk.answer(waiting)
        assert (done.status, done.output) == ("completed", "Done.")
        assert (desk.paid, len(desk.email.calls), len(desk.model.requests)) == ([500], 1, 2)
        assert done.trace[: len(waiting.trace)] == waiting.trace
        assert notes(done, "recovered") == []
        assert await desk.harness.result(done.run_id) == done

    async def test_a_handler_s_work_is_not_repeated_after_a_restart(self, any_store):
        async def handler(s, input):
            text = await s.generate(messages=[hw.Message.user(input)])
            await s.tool("email", text=text)
            return await s.tool("refund", usd=500)

        desk = Desk("Sorry.", store=any_store, tasks=handled_by(handler))
        waiting = await desk.run()
        desk.restart()
        assert (await desk.answer(waiting)).output == "paid"
        assert (desk.paid, len(desk.email.calls), len(desk.model.requests)) == ([500], 1, 1)

    @pytest.mark.parametrize("other", ["approve", "reject"])
    async def test_one_of_two_racing_answers_wins(self, any_store, other):
        desk = Desk(refunds(500), "Done.", store=any_store)
        waiting = await desk.run()
        ids = (waiting.run_id, waiting.approval.approval_id)
        outcomes = await asyncio.gather(
            desk.restart().approve(*ids, approver=FINANCE),
            desk.restart().approve(*ids, other, approver=SECOND),
            return_exceptions=True,
        )
        [winner] = [each for each in outcomes if isinstance(each, hw.RunResult)]
        [loser] = [each for each in outcomes if isinstance(each, NotFound)]
        assert loser.details["answered_by"] == ("fin", "second")[outcomes.index(winner)]
        assert desk.paid == ([500] if winner.ok else [])

    async def test_a_rejection_is_final(self, any_store):
        desk = Desk(refunds(500), store=any_store)
        waiting = await desk.run()
        rejected = await desk.answer(waiting, "reject", reason="Too much")
        assert (rejected.status, cause(rejected)) == ("blocked", "approval_rejected")
        with pytest.raises(NotFound):
            await desk.answer(waiting)
        with pytest.raises(ValidationFailed):
            await desk.harness.retry(waiting.run_id)
        assert (await desk.restart().resume(waiting.run_id)).status == "blocked"
        assert desk.paid == []

    async def test_nobody_is_asked_twice_about_a_rejected_call(self, any_store):
        approvals = {"on_reject": "continue"}
        desk = Desk(refunds(500), refunds(500), "Sorry.", store=any_store, approvals=approvals)
        done = await desk.answer(await desk.run(), "reject")
        assert (done.output, desk.paid) == ("Sorry.", [])
        assert len(notes(done, "approval_requested")) == 1

    async def test_only_a_valid_edit_is_paid(self, any_store):
        desk = Desk(refunds(500), "Done.", store=any_store, policy=CAP)
        waiting = await desk.run()
        for bad in ({"usd": 50_000}, {"usd": "50"}, {}):
            with pytest.raises(ValidationFailed):
                await desk.answer(waiting, "edit", edited_args=bad)
        with pytest.raises(ValidationFailed):
            await desk.answer(waiting, "approve", edited_args={"usd": 50})
        assert (await desk.harness.result(waiting.run_id)).approval == waiting.approval
        assert (await desk.answer(waiting, "edit", edited_args={"usd": 50})).ok
        assert desk.paid == [50]
        assert '"edited_arguments": {"usd": 50}' in desk.model.requests[-1].messages[-1].content

    async def test_an_edit_that_needs_someone_else_gets_a_new_request(self, any_store):
        rule = {"when": "args.usd > 1000", "effect": "require_approval", "approver_role": "cfo"}
        desk = Desk(refunds(500), "Done.", store=any_store, policy={"rules": [rule]})
        first = await desk.run()
        second = await desk.answer(first, "edit", edited_args={"usd": 5000})
        assert second.approval.approval_id != first.approval.approval_id
        assert (second.approval.approver_role, desk.paid) == ("cfo", [])
        await desk.answer(second, by=hw.Principal(id="boss", roles=("cfo",)))
        assert desk.paid == [5000]

    async def test_policy_is_checked_again_before_the_call(self, any_store):
        desk = Desk(refunds(500), store=any_store)
        waiting = await desk.run()
        desk.restart(policy={"rules": [{"when": "args.usd > 200", "effect": "deny"}]})
        assert (cause(await desk.answer(waiting)), desk.paid) == ("policy_denied", [])

    async def test_an_unrelated_deploy_resumes(self, any_store):
        desk = Desk(refunds(500), "Done.", store=any_store)
        waiting = await desk.run()
        desk.tools.append(FakeTool("lookup"))
        desk.restart(tasks={"refund": {"tools": ["refund", "lookup"], "model": "newer"}})
        assert (await desk.answer(waiting)).ok
        assert desk.paid == [500]

    @pytest.mark.parametrize(
        ("change", "code"),
        [("schema", "digest_mismatch"), ("tool", "tool_unknown"), ("task", "not_found")],
    )
    async def test_a_deploy_that_changes_the_call_stops_it(self, any_store, change, code):
        desk = Desk(refunds(500), store=any_store)
        waiting = await desk.run()
        if change == "schema":
            desk.tools[0] = desk.refund = refund_tool(input_schema=AMOUNT | {"maxProperties": 5})
        elif change == "tool":
            desk.tools.remove(desk.refund)
        desk.restart(**({"tasks": {"other": {}}} if change == "task" else {}))
        stopped = await desk.answer(waiting)
        assert (cause(stopped) or stopped.error.code, desk.paid) == (code, [])

    @pytest.mark.parametrize(
        ("on_timeout", "status"), [("escalate", "escalated"), ("reject", "blocked")]
    )
    async def test_a_late_answer_is_refused(self, any_store, on_timeout, status):
        approvals = {"timeout": "1h", "on_timeout": on_timeout}
        desk = Desk(refunds(500), store=any_store, approvals=approvals)
        waiting = await desk.run()
        desk.clock.advance("1h")
        desk.restart()
        with pytest.raises(NotFound, match="expired"):
            await desk.answer(waiting)
        ended = await desk.harness.result(waiting.run_id)
        assert (ended.status, cause(ended), desk.paid) == (status, "approval_timeout", [])

    async def test_a_request_expires_untouched(self, any_store):
        desk = Desk(refunds(500), store=any_store, approvals={"timeout": "1h"})
        waiting = await desk.run()
        assert await desk.runtime.sweep() == []
        desk.clock.advance("61m")
        assert await desk.runtime.sweep() == [waiting.run_id]
        assert (await desk.runtime.advance(waiting.run_id)).status == "escalated"

    async def test_a_request_passes_to_another_role(self, any_store):
        approvals = {"escalate_after": "10m", "escalate_to": "cfo"}
        desk = Desk(refunds(500), "Done.", store=any_store, approvals=approvals)
        waiting, cfo = await desk.run(), hw.Principal(id="boss", roles=("cfo",))
        with pytest.raises(PolicyDenied):
            await desk.answer(waiting, by=cfo)
        desk.clock.advance("10m")
        await desk.runtime.sweep()
        assert (await desk.harness.result(waiting.run_id)).approval.approver_role == "cfo"
        assert (await desk.answer(waiting, by=cfo)).ok

    async def test_two_different_people_are_needed(self, any_store):
        desk = Desk(refunds(500), "Done.", store=any_store, approvals={"quorum": 2})
        requester = hw.Principal(id="asker", roles=("finance",))
        waiting = await desk.run(principal=requester)
        own = hw.ApprovalDecision(
            approval_id=waiting.approval.approval_id, decision="approve", approver=requester
        )
        with pytest.raises(PolicyDenied, match="You started this run"):
            await answer_request(
                desk.runtime.store, waiting.run_id, own, now=desk.clock.now(), separate_duties=True
            )
        waiting = await desk.answer(waiting)
        with pytest.raises(PolicyDenied, match="already approved"):
            await desk.answer(waiting)
        assert desk.paid == []
        assert (await desk.answer(waiting, by=SECOND)).ok
        assert desk.paid == [500]

    async def test_an_edit_clears_the_votes(self, any_store):
        desk = Desk(refunds(500), "Done.", store=any_store, approvals={"quorum": 2})
        waiting = await desk.answer(await desk.run())
        waiting = await desk.answer(waiting, "edit", by=SECOND, edited_args={"usd": 400})
        assert (waiting.approval.call.arguments, desk.paid) == ({"usd": 400}, [])
        assert (await desk.answer(waiting)).ok
        assert desk.paid == [400]

    async def test_a_handler_waits_with_its_child(self, any_store):
        async def parent(s, input):
            await s.tool("email")
            return (await s.run("child", input)).output

        tasks = handled_by(parent, budget={"max_tool_calls": 5}) | {"child": {"tools": ["refund"]}}
        desk = Desk(refunds(500), "Refunded.", store=any_store, tasks=tasks)
        waiting = await desk.run(tenant="acme")
        child = (await desk.runtime.store.load_run(waiting.approval.run_id)).record.envelope
        assert (child.parent_run_id, child.tenant, child.principal) == (
            waiting.run_id,
            "acme",
            CLERK,
        )
        assert child.budget.max_tool_calls == 4
        desk.restart()
        done = await desk.answer(waiting)
        assert (done.run_id, done.output) == (waiting.run_id, "Refunded.")
        assert (desk.paid, len(desk.email.calls)) == ([500], 1)
        assert done.usage.total_tokens > 0

    async def test_a_child_inside_a_tool_escalates(self, any_store):
        children = []

        async def delegate():
            children.append(await desk.harness.run("child", "go", tenant="another"))

        tasks = {"refund": {"tools": ["delegate"]}, "child": {"tools": ["refund"]}}
        tools = [FakeTool("delegate", delegate)]
        desk = Desk(tool_call("delegate"), refunds(500), store=any_store, tools=tools, tasks=tasks)
        assert (await desk.run(tenant="acme")).status == children[0].status == "escalated"
        assert (await desk.runtime.store.load_run(children[0].run_id)).record.tenant == "acme"
        assert desk.paid == []

    async def test_cancelling_a_parent_cancels_its_waiting_child(self, any_store):
        async def parent(s, input):
            return (await s.run("child", input)).output

        tasks = handled_by(parent) | {"child": {"tools": ["refund"]}}
        desk = Desk(refunds(500), store=any_store, tasks=tasks)
        waiting = await desk.run()
        assert (await desk.restart().cancel(waiting.run_id)).status == "cancelled"
        assert (await desk.harness.result(waiting.approval.run_id)).status == "cancelled"
        with pytest.raises(NotFound):
            await desk.harness.approve(
                waiting.approval.run_id, waiting.approval.approval_id, approver=FINANCE
            )

    async def test_the_deadline_stands_still_during_a_wait(self, any_store):
        budgets = {"per_run": {"deadline": "1m"}}
        desk = Desk(refunds(500), "Done.", store=any_store, budgets=budgets)
        waiting = await desk.run()
        desk.clock.advance("3h")
        assert (await desk.answer(waiting)).ok

    async def test_a_payment_that_raised_is_never_blindly_retried(self, any_store):
        refund = refund_tool(ConnectionError("card 4111 1111 1111 1111"))
        desk = Desk(refunds(50), "Done.", store=any_store, refund=refund)
        waiting = await desk.run()
        assert (waiting.approval.kind, desk.paid) == ("unknown_outcome", [50])
        assert "may still be alive" in waiting.approval.reason
        assert "4111" not in waiting.model_dump_json()
        with pytest.raises(ValidationFailed):
            await desk.answer(waiting, "approve")
        desk.restart()
        assert (await desk.answer(waiting, "happened", result={"id": "r1"})).ok
        assert desk.paid == [50]
        assert desk.model.requests[-1].messages[-1].content == '{"id": "r1"}'

    async def test_a_person_may_retry_an_unknown_outcome_or_stop(self, any_store):
        desk = Desk(refunds(50), store=any_store, refund=refund_tool(TimeoutError()))
        again = await desk.answer(await desk.run(), "retry")
        assert (again.approval.kind, desk.paid) == ("unknown_outcome", [50, 50])
        stopped = await desk.answer(again, "stop")
        assert (stopped.status, cause(stopped), len(desk.paid)) == ("blocked", "outcome_unknown", 2)

    async def test_an_idempotent_tool_is_retried_under_its_key(self, any_store):
        keys = []

        def pay(usd, idempotency_key):
            keys.append(idempotency_key)
            if len(keys) == 1:
                raise ConnectionError

        desk = Desk(refunds(50, 50), "Done.", store=any_store, refund=refund_tool(pay))
        assert (await desk.run()).ok
        assert keys[0] == keys[1] != keys[2]

    async def test_a_refused_retry_says_nothing_of_the_first_attempt(self, any_store):
        errors = [ConnectionError(), ToolError("down"), ToolError("down")]

        def pay(usd, idempotency_key):
            raise errors.pop(0)

        desk = Desk(refunds(50), "Done.", store=any_store, refund=refund_tool(pay))
        assert (await desk.run()).approval.kind == "unknown_outcome"

    async def test_any_result_is_stored(self, any_store):
        odd = {
            "text": "café 😀",
            "nul": "a\x00b",
            "half": "\ud83d",
            "nan": float("nan"),
            "bytes": b"\xff",
            "decimal": Decimal("1.10"),
            "when": datetime(2026, 1, 5, tzinfo=UTC),
        }

        async def handler(s, input):
            value = await s.tool("odd")
            await s.tool("refund", usd=500)
            return value

        desk = Desk(store=any_store, tools=[FakeTool("odd", odd)], tasks=handled_by(handler))
        waiting = await desk.run()
        desk.restart()
        assert (await desk.answer(waiting)).output == {
            "text": "café 😀",
            "nul": "a\ufffdb",
            "half": "\ufffd",
            "nan": None,
            "bytes": "/w==",
            "decimal": "1.10",
            "when": "2026-01-05T00:00:00+00:00",
        }

    async def test_an_idempotency_key_starts_one_run(self, any_store):
        desk = Desk(refunds(50), "Done.", store=any_store)
        results = await asyncio.gather(*(desk.run(idempotency_key="k") for _ in range(4)))
        assert {(each.run_id, each.status) for each in results} == {
            (results[0].run_id, "completed")
        }
        assert desk.paid == [50]
        with pytest.raises(hw.errors.IdempotencyConflict):
            await desk.run("Something else", idempotency_key="k")
        assert (await desk.run(idempotency_key="k", tenant="other")).run_id != results[0].run_id

    async def test_a_submitted_run_streams_all_its_events(self, any_store):
        desk = Desk(refunds(500), "Done.", store=any_store)
        async with desk.harness as harness:
            run_id = await harness.submit("refund", "Please")
            events = [event async for event in harness.stream(run_id)]
            assert (await harness.result(run_id)).status == "awaiting_approval"
        assert [event.seq for event in events] == list(range(1, len(events) + 1))
        statuses = [event.status for event in events if event.type == "status"]
        assert statuses == ["pending", "running", "awaiting_approval"]
        assert [event.approval.call.name for event in events if event.approval] == ["refund"]


class OnDurableStores(OnAnyStore):
    async def test_a_turn_s_requests_are_open_at_once(self, any_store):
        refund = refund_tool(approval={"approver_role": "finance"})
        approvals = {"on_reject": "continue"}
        desk = Desk(
            refunds(10, 20, 30), "Done.", store=any_store, refund=refund, approvals=approvals
        )
        waiting = await desk.run()
        assert [each.call.arguments["usd"] for each in waiting.approvals] == [10, 20, 30]
        assert len((await desk.answer(waiting, request=2)).approvals) == 2
        assert len((await desk.answer(waiting, "reject", request=0)).approvals) == 1
        assert desk.paid == []
        assert (await desk.answer(waiting, request=1)).ok
        assert desk.paid == [20, 30]
        *_, turn, first, second, third = desk.model.requests[-1].messages
        assert [m.tool_call_id for m in (first, second, third)] == [c.id for c in turn.tool_calls]

    async def test_a_rejection_withdraws_the_other_requests(self, any_store):
        desk = Desk(refunds(200, 300), store=any_store)
        waiting = await desk.run()
        assert (await desk.answer(waiting, "reject", request=1)).status == "blocked"
        with pytest.raises(NotFound, match="withdrawn"):
            await desk.answer(waiting, request=0)
        assert desk.paid == []

    async def test_parallel_steps_ask_together_and_keep_their_own_results(self, any_store):
        def paying(usd):
            async def step(s, inputs):
                return await s.tool("refund", usd=usd)

            return step

        async def total(s, inputs):
            return [inputs["a"], inputs["b"]]

        steps = [
            {"id": "a", "handler": paying(200)},
            {"id": "b", "handler": paying(300)},
            {"id": "total", "handler": total, "needs": ["a", "b"]},
        ]
        tasks = {"refund": {"runner": {"use": "workflow", "steps": steps}}}
        desk = Desk(store=any_store, tasks=tasks, refund=refund_tool(lambda usd: usd))
        waiting = await desk.run()
        assert len(waiting.approvals) == 2
        later = [each.call.arguments["usd"] for each in waiting.approvals].index(300)
        await desk.answer(waiting, request=later)
        desk.restart()
        assert (await desk.answer(waiting, request=1 - later)).output == [200, 300]
        assert desk.paid == [300, 200]

    async def test_a_failed_run_is_retried_without_paying_twice(self, any_store):
        desk = Desk(refunds(500), {"fail": "outage"}, "Done.", store=any_store)
        failed = await desk.answer(await desk.run())
        assert (failed.status, failed.error.code) == ("failed", "provider_error")
        assert (await desk.restart().retry(failed.run_id)).output == "Done."
        assert (desk.paid, len(desk.model.requests)) == ([500], 3)

    async def test_an_ended_run_keeps_no_journal_and_only_redacted_arguments(self, any_store):
        call = tool_call("refund", usd=500, note="ann@example.com")
        desk = Desk(call, "Done.", store=any_store)
        done = await desk.answer(await desk.run())
        assert desk.refund.calls == [{"usd": 500, "note": "ann@example.com"}]
        [request] = await any_store.requests(done.run_id)
        [effect] = notes(done, "side_effect")
        assert request.request.call.arguments == effect.details["arguments"]
        assert effect.details["arguments"] == {"usd": 500, "note": "[EMAIL]"}
        assert not await any_store.journal(done.run_id)
        assert "ann@" not in str(await any_store.events_after(done.run_id, 0))

    async def test_rate_limits_are_charged_once_and_given_back(self, any_store):
        refund = refund_tool(rate_limit={"per_principal": "1/m"})
        desk = Desk(refunds(500), refunds(500), "Done.", refunds(5), store=any_store, refund=refund)
        rejected, approved = await desk.run(), await desk.run()
        await desk.answer(rejected, "reject")
        assert (await desk.answer(approved)).ok
        assert cause(await desk.run()) == "rate_limited"
        assert desk.paid == [500]

    async def test_a_drained_run_goes_on_elsewhere(self, any_store):
        async def pay(usd):
            desk.runtime.draining = True

        desk = Desk(refunds(50), "Done.", store=any_store, refund=refund_tool(pay))
        pending = await desk.run()
        assert (pending.status, len(desk.model.requests)) == ("pending", 1)
        assert (await desk.restart().resume(pending.run_id)).ok
        assert desk.paid == [50]
