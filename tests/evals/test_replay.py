import pytest

import harnessweaver as hw
from harnessweaver.errors import NotFound
from harnessweaver.evals.replay import Replayer
from harnessweaver.evals.whatif import Outcome, judge_all
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore
from harnessweaver.testing import FakeTool, tool_call
from tests.support.desk import SECOND, Desk, cause, handled_by, refund_tool

RECORD = {"record": True}
PII = {"id": "pii", "use": "pii.regex"}
KEY = "AKIAIOSFODNN7EXAMPLE"


def recorded(*replies, **options):
    return Desk(*replies, state=RECORD, **options)


async def replay(desk, result, **changed):
    before = (len(desk.model.requests), list(desk.paid), len(desk.email.calls))
    report = await desk.restart(**changed).replay(result.run_id)
    assert (len(desk.model.requests), desk.paid, len(desk.email.calls)) == before
    return report


def rule(effect, **fields):
    return {"rules": [{"id": "new", "when": "tool.name == 'refund'", "effect": effect, **fields}]}


@pytest.mark.parametrize("in_a_file", [False, True])
@pytest.mark.parametrize(
    "answer",
    [{}, {"decision": "reject"}, {"decision": "edit", "edited_args": {"usd": 50}}],
)
async def test_an_unchanged_spec_gives_the_same_run(answer, in_a_file, tmp_path):
    store = SqliteStore(SqliteConfig(path=tmp_path / "runs.db")) if in_a_file else None
    calls = [tool_call("email"), tool_call("refund", usd=500)]
    desk = recorded(calls, "Done.", store=store, guardrails={"input": [PII]})
    done = await desk.answer(await desk.run("I am ann@example.com"), **answer)
    report = await replay(desk, done)
    assert (report.verdict, report.changes, report.differs) == ("same", (), False)
    assert (report.model_answers_used, report.changed_requests) == (report.model_answers, 0)
    await desk.store.aclose()


async def test_a_quorum_and_an_expiry_are_replayed():
    desk = recorded(tool_call("refund", usd=500), approvals={"quorum": 2, "timeout": "1h"})
    waiting = await desk.answer(await desk.answer(await desk.run()), by=SECOND)
    desk.clock.advance("2h")
    expired = await desk.harness.result(waiting.run_id)
    assert (cause(expired), desk.paid) == ("approval_timeout", [500])
    assert (await replay(desk, expired)).verdict == "same"


@pytest.mark.parametrize(
    ("effect", "verdict", "first"),
    [
        ("deny", "blocked", "policy.rules[new] blocks"),
        ("require_approval", "needs_approval", "policy.rules[new] asks for a person"),
    ],
)
async def test_a_new_rule_is_the_first_decision_that_differs(effect, verdict, first):
    desk = recorded(tool_call("refund", usd=50), "Done.")
    report = await replay(desk, await desk.run(), policy=rule(effect))
    assert (report.verdict, report.same_status, report.gaps) == (verdict, False, ())
    assert next(step.replayed for step in report.steps if step.differs) == first


async def test_stages_are_replayed_and_a_further_one_needs_approval():
    def staged(count):
        return rule("require_approval", stages=[{"approver_role": "finance"}] * count)

    desk = recorded(tool_call("refund", usd=50), "Done.", policy=staged(2))
    done = await desk.answer(await desk.answer(await desk.run()), by=SECOND)
    assert (await replay(desk, done)).verdict == "same"
    assert (await replay(desk, done, policy=staged(3))).verdict == "needs_approval"


async def test_an_answer_does_not_stand_for_a_role_that_was_never_asked():
    desk = recorded(tool_call("refund", usd=500), "Done.")
    done = await desk.answer(await desk.run())
    report = await replay(desk, done, policy=rule("require_approval", approver_role="cfo"))
    assert report.verdict == "needs_approval"


@pytest.mark.parametrize(("decision", "missing"), [("approve", 0), ("reject", 1)])
async def test_a_rule_that_is_gone_needs_no_approval(decision, missing):
    desk = recorded(tool_call("refund", usd=50), "Done.", policy=rule("require_approval"))
    done = await desk.answer(await desk.run(), decision)
    report = await replay(desk, done, policy={})
    assert (report.verdict, report.missing_tool_results) == ("needs_no_approval", missing)


async def test_what_a_blocked_run_would_have_done_cannot_be_told():
    desk = recorded(tool_call("refund", usd=50), policy=rule("deny"))
    report = await replay(desk, await desk.run(), policy={})
    assert (report.verdict, report.missing_tool_results) == ("unknown", 1)
    assert "no result of refund" in report.gaps[0]


@pytest.mark.parametrize("stage", ["input", "tool_result", "output"])
async def test_a_guard_that_blocked_blocks_again_though_its_text_is_gone(stage):
    guards = {stage: [{"id": "keys", "use": "secrets.scan"}]}
    texts = {name: KEY if name == stage else "plain" for name in ("input", "tool_result", "output")}
    tools = [FakeTool("read", texts["tool_result"])]
    desk = recorded(tool_call("read"), texts["output"], tools=tools, guardrails=guards)
    blocked = await desk.run(texts["input"])
    assert KEY not in str(
        [await desk.store.journal(blocked.run_id), await desk.store.get_run(blocked.run_id)]
    )
    assert (cause(blocked), (await replay(desk, blocked)).verdict) == ("guard_blocked", "same")


@pytest.mark.parametrize("stage", ["input", "context", "tool_result", "output"])
async def test_a_guard_that_a_handler_applies_is_recorded_under_its_own_stage(stage):
    async def handler(s, input):
        return await s.guard(stage, "I am ann@example.com")

    desk = recorded(tasks=handled_by(handler), guardrails={stage: [PII]})
    done = await desk.run()
    assert (done.output, (await replay(desk, done)).verdict) == ("I am [EMAIL]", "same")


@pytest.mark.parametrize(
    ("guards", "verdict"),
    [
        ([], "unknown"),
        ([PII | {"entities": ["PHONE"]}], "unknown"),
        ([{"use": "regex.deny", "patterns": ["example"]}, PII], "unknown"),
        ([PII, {"use": "regex.deny", "patterns": ["example"]}], "same"),
        ([PII | {"action": "block"}], "blocked"),
    ],
)
async def test_a_changed_guard_that_needs_redacted_text_is_not_guessed_at(guards, verdict):
    desk = recorded(guardrails={"input": [PII]})
    done = await desk.run("I am ann@example.com")
    assert (await replay(desk, done, guardrails={"input": guards})).verdict == verdict


async def test_a_judge_is_answered_from_the_recording_or_not_at_all():
    def judged_by(criteria):
        return {"input": [{"id": "judge", "use": "llm.judge", "criteria": criteria}]}

    desk = recorded({"output": {"pass": True}}, "Done.", guardrails=judged_by("Is it polite?"))
    done = await desk.run()
    assert (done.status, (await replay(desk, done)).verdict) == ("completed", "same")
    assert (await replay(desk, done, guardrails=judged_by("Is it short?"))).verdict == "unknown"


async def test_memory_context_and_children_come_from_the_recording():
    async def handler(s, input):
        count = (await s.memory.get("count") or 0) + 1
        await s.memory.put("count", count)
        [item] = await s.context("faq").fetch("refunds")
        return [count, item.id, (await s.run("child")).output]

    tasks = handled_by(handler) | {"child": {"tools": ["email"]}}
    context = {"faq": {"items": [{"id": "a", "content": "Refunds take a week."}]}}
    desk = recorded(tool_call("email"), "Sent.", tasks=tasks, context=context)
    done = await desk.run()
    report = await desk.harness.replay(done.run_id)
    assert (report.replayed.output, report.verdict) == ([1, "a", "Sent."], "same")
    assert (len(desk.email.calls), (await desk.run()).output[0]) == (1, 2)


async def test_a_replay_tells_no_channel():
    told = []

    @hw.provider(port="ApprovalChannel", name="pager")
    class Pager:
        async def notify(self, request, env):
            told.append(request)

    items = {"providers": [Pager]}
    desk = recorded(
        tool_call("refund", usd=5), "Done.", items=items, approvals={"use": "desk.pager"}
    )
    report = await replay(desk, await desk.run(), policy=rule("require_approval"))
    assert (report.verdict, told) == ("needs_approval", [])


async def test_a_run_that_was_not_recorded_names_the_setting():
    desk = Desk({"fail": "down"}, refund=refund_tool())
    with pytest.raises(NotFound, match=r"state\.record: true"):
        await desk.harness.replay((await desk.run()).run_id)


async def test_a_run_that_was_cancelled_while_it_waited_stays_the_same():
    desk = recorded(tool_call("email"), tool_call("refund", usd=500))
    cancelled = await desk.harness.cancel((await desk.run()).run_id)
    assert (await replay(desk, cancelled)).verdict == "same"
    asks = {"default_effect": "require_approval"}
    assert (await replay(desk, cancelled, policy=asks)).verdict == "needs_approval"


async def test_a_tool_fails_again_with_the_same_error():
    def broken(**arguments):
        raise KeyError

    async def handler(s, input):
        return await s.tool("look")

    desk = recorded(tools=[FakeTool("look", broken)], tasks=handled_by(handler, tools=["look"]))
    report = await replay(desk, await desk.run())
    assert (report.verdict, report.replayed.output) == ("same", report.original.output)


async def test_replays_do_not_use_up_each_other_s_rate_limits():
    refund = refund_tool(rate_limit={"per_tenant": "1/h"})
    desk = recorded(tool_call("refund", usd=5), "Done.", refund=refund)
    run_ids = [(await desk.run()).run_id] * 2 + ["run_gone"]
    replayer = Replayer(desk.runtime, desk.runtime.spec)
    verdicts = [outcome.verdict async for outcome in judge_all(desk.store, run_ids, replayer)]
    assert verdicts == ["same", "same", "unknown"]


async def test_a_second_reason_to_ask_the_same_person_ends_the_same():
    desk = recorded(tool_call("refund", usd=500), "Done.")
    done = await desk.answer(await desk.run())
    report = await replay(desk, done, policy=rule("require_approval", approver_role="finance"))
    assert (report.verdict, Outcome.of(report).verdict) == ("changed", "same_end")
