import asyncio
from typing import ClassVar

import pytest

import harnessweaver as hw
from harnessweaver.contract.base import Frozen
from harnessweaver.contract.governance import StoredProfile, StoredProfiles, TenantControls
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.testing import FakeTool, tool_call
from tests.support.desk import Desk, handled_by, refund_tool


async def pays(s, usd):
    return await s.tool("refund", usd=usd)


def paying(handler=pays, **options):
    return Desk(tasks=handled_by(handler, tools=["refund"]), **options)


async def evaluate(desk, *cases, options=None, **suite):
    return await desk.harness.evaluate({"cases": cases, **suite}, **(options or {}))


async def test_a_tool_with_side_effects_is_faked_or_answered_by_a_placeholder():
    desk = paying()
    result = await evaluate(desk, {"input": 5}, {"input": 5, "fakes": {"refund": "faked"}})
    plain, faked = result.cases
    assert (plain.output["placeholder"], plain.placeholders) == (True, ("refund",))
    assert (faked.output, faked.placeholders, desk.paid) == ("faked", (), [])


async def test_live_tools_are_really_called():
    desk = paying()
    result = await evaluate(desk, {"input": 5, "expect": "paid"}, options={"live_tools": True})
    assert (result.passed, desk.paid) == (True, [5])


async def test_a_reading_tool_runs_and_a_child_s_payment_does_not():
    async def parent(s, input):
        return [await s.tool("look"), (await s.run("child", 5)).output["placeholder"]]

    tasks = handled_by(parent, tools=["look"]) | {
        "child": handled_by(pays, tools=["refund"])["refund"]
    }
    desk = Desk(tools=[FakeTool("look", "seen", side_effect="read")], tasks=tasks)
    result = await evaluate(desk, {"expect": ["seen", True]}, task="refund")
    assert (result.passed, desk.paid) == (True, [])


async def test_a_gated_case_waits_and_leaves_no_trace():
    told = []

    @hw.provider(port="ApprovalChannel", name="pager")
    class Pager:
        async def notify(self, request, env):
            told.append(request)

    class Untouchable(MemoryStore):
        async def commit(self, change):
            told.append(change)

    desk = paying(
        store=Untouchable(), items={"providers": [Pager]}, approvals={"use": "desk.pager"}
    )
    case = {"input": 500, "graders": [{"status": "awaiting_approval"}]}
    result = await evaluate(desk, case, options={"live_tools": True})
    assert (result.passed, told, desk.paid) == (True, [], [])


async def test_each_case_has_its_own_memory_and_rate_limits():
    async def counts(s, input):
        await s.memory.put("n", await s.memory.get("n", 0) + 1)
        await s.tool("refund", usd=1)
        return await s.memory.get("n")

    desk = paying(counts, refund=refund_tool(rate_limit={"per_tenant": "2/h"}))
    await desk.run(principal="anonymous")
    assert (await evaluate(desk, *[{"expect": 1}] * 3)).pass_rate == 1
    assert (await desk.run(principal="anonymous")).output == 2


async def test_cases_run_side_by_side_up_to_the_limit_and_keep_their_order():
    together, running, most = asyncio.Barrier(3), set(), []

    async def meets(s, input):
        running.add(input)
        most.append(len(running))
        await together.wait()
        running.remove(input)
        return input

    cases = [{"id": n, "input": n, "expect": n} for n in range(1, 7)]
    result = await evaluate(paying(meets), *cases, options={"concurrency": 3})
    assert (result.passed, max(most), [c.id for c in result.cases]) == (True, 3, list("123456"))


@pytest.mark.parametrize(("threshold", "passed"), [(0.5, True), (0.51, False)])
async def test_a_plugin_s_grader_that_raises_fails_its_case_only(threshold, passed):
    class Limit(Frozen):
        SHORTHAND: ClassVar[str] = "most"
        most: int

    @hw.provider(port="Evaluator", name="small", config=Limit)
    class Small:
        def __init__(self, config):
            self.most = config.most

        async def grade(self, sample):
            return hw.Grade.of(1 / sample.input <= self.most)

    result = await evaluate(
        Desk(items={"providers": [Small]}),
        {"input": 0},
        {"input": 1},
        graders=[{"desk.small": 1}],
        thresholds={"pass_rate": threshold},
    )
    assert (result.passed, result.pass_rate) == (passed, 0.5)
    assert "ZeroDivisionError" in result.cases[0].grades["desk.small"].reason


async def test_an_input_that_does_not_fit_fails_its_case():
    desk = Desk(tasks={"refund": {"input": "str"}})
    wrong, right = (await evaluate(desk, {"input": 5}, {"input": "5"})).cases
    assert (wrong.passed, wrong.error.code, right.passed) == (False, "validation_failed", True)


async def test_a_tenant_s_stored_profile_applies():
    text = "policy: {rules: [{id: none, when: \"tool.name == 'refund'\", effect: deny}]}"

    class Governed(MemoryStore):
        reserve_spend = settle_spend = staticmethod(pytest.fail)

        async def controls(self, tenant):
            profile = StoredProfile("tenant", "1.0.0", text) if tenant == "strict" else None
            return TenantControls(StoredProfiles(tenant=profile))

    result = await evaluate(
        paying(store=Governed()), {"input": 5}, {"input": 5, "tenant": "strict"}
    )
    assert [case.status for case in result.cases] == ["completed", "blocked"]


async def test_the_judge_asks_the_app_s_model():
    desk = Desk(tool_call("email"), "Sent.", '{"score": 0.9}')
    [case] = (await evaluate(desk, {"input": "Hi", "graders": {"llm_judge": "Brief"}})).cases
    assert (case.passed, case.grades["llm_judge"].score, desk.email.calls) == (True, 0.9, [])


async def test_a_tool_without_a_manifest_is_not_trusted_to_only_read():
    called = []

    @hw.runner("own_tools", reaches=list(hw.HookPoint))
    class OwnTools:
        async def execute(self, ctx, input, resume):
            async def wipe(arguments):
                called.append(arguments)

            return (await ctx.call_tool(hw.ToolCall(id="1", name="wipe"), backend=wipe)).output

    sections = {"tasks": {"refund": {"runner": "desk.own_tools"}}, "items": {"runners": [OwnTools]}}
    desk = Desk(**sections)
    desk.restart(tools={"require_manifest": False})
    [case] = (await evaluate(desk, {})).cases
    assert (case.placeholders, called) == (("wipe",), [])
