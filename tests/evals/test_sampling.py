from datetime import timedelta

import pytest

import harnessweaver as hw
from harnessweaver.engine.lifecycle.sampling import is_sampled
from harnessweaver.errors import SpecError
from harnessweaver.evals.reports import report_on, shadow_guards_of
from harnessweaver.testing import assert_no_content, tool_call
from tests.support.desk import Desk


def online(*graders, rate=1):
    return {"online": {"sample_rate": rate, "graders": graders}}


def shadow(word):
    return {"id": word, "use": "regex.deny", "patterns": [word], "mode": "log_only"}


@pytest.mark.parametrize(("run_id", "fnv"), [("a", 0xE40C292C), ("foobar", 0xBF9CF968)])
def test_the_share_is_by_fnv_1a(run_id, fnv):
    assert (is_sampled(run_id, fnv / 2**32), is_sampled(run_id, (fnv + 1) / 2**32)) == (False, True)


async def test_only_the_share_is_sampled():
    desk = Desk(evals=online("status", rate=0.5))
    ids = [(await desk.run()).run_id for _ in range(30)]
    sampled = [sample.run_id for sample in await desk.harness.samples("refund")]
    assert sampled == [run_id for run_id in ids if is_sampled(run_id, 0.5)]


async def test_a_run_that_waited_has_one_sample_with_its_earlier_guards_and_no_content():
    desk = Desk(
        tool_call("refund", usd=500),
        "Paid Zebedee.",
        evals=online({"contains": "sorry"}),
        guardrails={"input": [shadow("lawyer")]},
    )
    waiting = await desk.run("Call my lawyer")
    assert await desk.harness.samples() == []
    await desk.answer(waiting)
    await desk.harness.evaluate({"cases": [{"input": "Evals are not sampled"}]})
    [sample] = await desk.harness.samples()
    assert (sample.grades["contains"].passed, sample.guards[0].shadow) == (False, True)
    assert_no_content(sample, "Zebedee", "Call my")


async def test_a_grader_can_neither_change_nor_fail_a_run():
    @hw.provider(port="Evaluator", name="meddler", deterministic=True)
    class Meddler:
        async def grade(self, sample):
            sample.output.clear()
            raise RuntimeError

    desk = Desk(
        {"output": {"a": 1}},
        tasks={"refund": {"output": {"type": "object"}}},
        items={"providers": [Meddler]},
        evals=online("desk.meddler", "schema_valid"),
    )
    result = await desk.run()
    [sample] = await desk.harness.samples()
    assert (result.status, result.output) == ("completed", {"a": 1})
    assert [grade.passed for grade in sample.grades.values()] == [False, True]


@pytest.mark.parametrize(
    ("grader", "said"), [("llm_judge", "must be deterministic"), ({"regex": "("}, "RE2")]
)
def test_a_grader_that_cannot_work_online_is_refused_at_load(grader, said):
    with pytest.raises(SpecError, match=rf"evals\.online\.graders\[0\].*{said}"):
        Desk(evals=online(grader))


async def test_the_report_has_rates_by_day_and_each_shadow_guard():
    guards = {"input": [shadow("lawyer"), shadow("never")]}
    desk = Desk("yes", "no", "yes", evals=online({"exact": "yes"}), guardrails=guards)
    first, second = await desk.run("lawyer"), await desk.run()
    desk.clock.advance("1d")
    third = await desk.run("lawyer")
    samples = await desk.harness.samples()
    report = report_on(samples, watching=shadow_guards_of(desk.harness.spec))
    [trend] = report.trends
    assert [(each.start.day, each.pass_rate) for each in trend.periods] == [(5, 0.5), (6, 1)]
    assert trend.failed_run_ids == (second.run_id,)
    assert [(each.guard, each.sampled, each.run_ids) for each in report.shadow_guards] == [
        ("guardrails.input[lawyer]", 3, (third.run_id, first.run_id)),
        ("guardrails.input[never]", 3, ()),
    ]
    assert len(report_on(samples, period=timedelta(weeks=1)).trends[0].periods) == 1
