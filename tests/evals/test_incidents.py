import pytest

from harnessweaver.evals.incidents import case_from
from harnessweaver.evals.replay import read_recording
from harnessweaver.testing import FakeTool, tool_call
from tests.support.desk import Desk, handled_by, refund_tool

ADDRESS, KEY = "ann@example.com", "AKIAIOSFODNN7EXAMPLE"
RECORD = {"record": True}


@pytest.fixture
def saved(tmp_path):
    async def save(desk, result):
        text = await case_from(desk.runtime, await read_recording(desk.store, result.run_id))
        (tmp_path / "case.yaml").write_text(text)
        return text

    return save


@pytest.fixture
def checked(tmp_path):
    async def check(desk, **changed):
        before = (len(desk.model.requests), list(desk.paid))
        harness = desk.restart(**changed)
        [case] = (await harness.evaluate(tmp_path / "case.yaml", live_tools=True)).cases
        assert (len(desk.model.requests), desk.paid) == before
        return case

    return check


@pytest.mark.parametrize(
    "answer", [{}, {"decision": "reject"}, {"decision": "edit", "edited_args": {"usd": 50}}]
)
async def test_a_saved_run_is_redacted_and_passes_offline(saved, checked, answer):
    desk = Desk(
        tool_call("look", who=ADDRESS),
        tool_call("refund", usd=500, note=ADDRESS),
        f"Paid {ADDRESS}.",
        tools=[FakeTool("look", {ADDRESS: KEY}, side_effect="read")],
        state=RECORD,
    )
    waiting = await desk.run(f"I am {ADDRESS}", principal=ADDRESS, attributes={"key": KEY})
    text = await saved(desk, await desk.answer(waiting, reason=f"Asked {ADDRESS}", **answer))
    assert (ADDRESS in text, KEY in text, "digest" in text) == (False, False, False)
    assert (await checked(desk)).passed


async def test_a_saved_run_notices_that_its_approval_is_gone(saved, checked):
    rules = [{"id": "ask", "when": "args.usd > 1", "effect": "require_approval"}]
    desk = Desk(tool_call("refund", usd=5), "Done.", state=RECORD, policy={"rules": rules})
    await saved(desk, await desk.answer(await desk.run()))
    case = await checked(desk, policy={})
    assert [name for name, grade in case.grades.items() if not grade.passed] == ["decisions"]
    assert "policy.rules[ask] asks for a person" in case.grades["decisions"].reason


async def test_a_case_fails_where_its_recording_runs_out(saved, checked):
    rules = [{"id": "none", "when": "true", "effect": "deny"}]
    desk = Desk(tool_call("refund", usd=5), state=RECORD, policy={"rules": rules})
    await saved(desk, await desk.run())
    assert (await checked(desk)).passed
    case = await checked(desk, policy={})
    assert (case.passed, case.placeholders) == (False, ("refund",))
    assert "no model answer" in case.grades["recording"].reason


async def test_guards_and_a_judge_answer_as_they_did(saved, checked):
    guards = {
        "input": [{"use": "llm.judge", "criteria": "Polite"}],
        "output": [{"use": "secrets.scan"}],
    }
    desk = Desk({"output": {"pass": True}}, KEY, state=RECORD, guardrails=guards)
    assert KEY not in await saved(desk, await desk.run(ADDRESS))
    case = await checked(desk)
    assert (case.passed, case.status) == (True, "blocked")


async def test_any_value_survives_the_file(saved, checked):
    awkward = [
        "no",
        "007",
        "1_000",
        "1e3",
        "0o7",
        "2026-01-05",
        "~",
        " a\n\tb \n",
        "\x85\u2028😀\x7f",
    ]
    awkward += ["<<", "=", 1e22, 1e-7, {"<<": None, "1": ""}]

    async def handler(s, input):
        return [input, await s.tool("refund", usd=1), s.clock.now().isoformat()]

    tasks = handled_by(handler, tools=["refund"])
    desk = Desk(refund=refund_tool(lambda **_: awkward), tasks=tasks, state=RECORD)
    done = await desk.run(awkward)
    await saved(desk, done)
    desk.clock.advance("3d")
    case = await checked(desk)
    assert (case.passed, case.output) == (True, done.output)


async def test_a_provider_that_failed_fails_again(saved, checked):
    desk = Desk(tool_call("email"), {"fail": "down"}, state=RECORD)
    failed = await desk.run()
    await saved(desk, failed)
    assert (await desk.harness.replay(failed.run_id)).verdict == "same"
    case = await checked(desk)
    assert (case.passed, case.error.code) == (True, "provider_error")
