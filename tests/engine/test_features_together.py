"""Stages, edits, unknown outcomes, questions, threads and children, where they meet."""

import pytest
from ruamel.yaml import YAML

import harnessweaver as hw
from harnessweaver.errors import PolicyDenied
from harnessweaver.evals.incidents import case_from
from harnessweaver.evals.replay import read_recording
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.testing import FakeTool
from tests.support.desk import CLERK, Desk, handled_by
from tests.support.thread_scenarios import IBAN, LEAD, REVERSIBLE, Chat
from tests.support.total_scenarios import Payables

MANAGER, CFO = (hw.Principal(id=role, roles=(role,)) for role in ("manager", "cfo"))
BOTH = hw.Principal(id="both", roles=("manager", "cfo"))
LARGE = "args.usd > 10000"
STAGES = {"stages": [{"approver_role": "manager"}, {"approver_role": "cfo", "when": LARGE}]}
PII = {"input": [{"id": "pii", "use": "pii.regex"}]}


def edit(desk, waiting, usd, by):
    return desk.answer(waiting, "edit", by=by, edited_args={"usd": usd, "vendor": "Acme"})


async def test_running_it_again_takes_a_role_that_only_the_edit_called_for():
    rule = {"id": "large", "when": LARGE, "effect": "require_approval", "approver_role": "cfo"}
    manifest = {"approval": {"approver_role": "manager"}}
    desk = Payables(MemoryStore(), manifest=manifest, policy={"rules": [rule]})
    desk.outcomes.append(TimeoutError())
    unknown = await edit(desk, await desk.pay(5_000), 15_000, BOTH)
    desk.restart()
    waiting = await desk.answer(unknown, "retry", by=MANAGER)
    assert desk.paid == [15_000]
    assert (await desk.answer(waiting, "retry", by=CFO)).ok


@pytest.mark.parametrize("editor", [MANAGER, CFO])
async def test_a_stage_that_an_edit_made_needless_has_no_say_in_the_outcome(editor):
    desk = Payables(MemoryStore(), manifest={"approval": STAGES})
    desk.outcomes.append(TimeoutError())
    waiting = await desk.pay(15_000)
    if editor is CFO:
        waiting = await edit(desk, await desk.answer(waiting, by=MANAGER), 500, CFO)
        unknown = await desk.answer(waiting, by=MANAGER)
    else:
        unknown = await edit(desk, waiting, 500, MANAGER)
    with pytest.raises(PolicyDenied):
        await desk.answer(unknown, "retry", by=CFO)
    assert (await desk.answer(unknown, "retry", by=MANAGER)).ok


async def test_a_run_that_goes_on_waiting_keeps_an_answer_only_as_the_guards_left_it():
    async def handler(s, text):
        address = await s.ask("Where to?")
        await s.sleep("30d")
        return address

    desk = Desk(tasks=handled_by(handler), guardrails=PII)
    sleeping = await desk.answer(await desk.run(), "answer", result="ann@example.com", by=CLERK)
    assert "@example.com" not in repr(desk.store._rows[sleeping.run_id])
    desk.clock.advance("30d")
    assert (await desk.restart().resume(sleeping.run_id)).output == "[EMAIL]"


async def test_an_answer_that_no_longer_fits_once_it_is_redacted_is_asked_for_again():
    async def handler(s, text):
        return await s.ask("Which order?", answer=int)

    desk = Desk(tasks=handled_by(handler), guardrails=PII)
    again = await desk.answer(await desk.run(), "answer", result=4111111111111111, by=CLERK)
    assert "guards redacted it" in again.approval.question
    assert (await desk.answer(again, "answer", result=7, by=CLERK)).output == 7


async def test_an_answer_that_went_with_a_failed_run_is_not_taken_for_none():
    async def handler(s, text):
        if bugs:
            raise bugs.pop()
        return await s.ask("Any limit?", answer=int | None)

    bugs, desk = [], Desk(tasks=handled_by(handler))
    waiting = await desk.run()
    bugs.append(KeyError())
    failed = await desk.answer(waiting, "answer", result=5, by=CLERK)
    again = await desk.harness.retry(failed.run_id)
    assert "failed before it could use it" in again.approval.question
    assert (await desk.answer(again, "answer", result=5, by=CLERK)).output == 5


async def test_the_next_turn_learns_of_a_write_whose_outcome_is_unknown():
    def bank(**arguments):
        raise TimeoutError

    chat = Chat(MemoryStore())
    chat.tools["refund"] = FakeTool("refund", bank, side_effect="write_external")
    harness = chat.restart()
    unknown = await chat.say("refund")
    await harness.approve(unknown.run_id, unknown.approval.approval_id, "stop", approver=LEAD)
    await chat.say("Did it work?")
    _, call, told, *_ = chat.model.requests[-1].messages
    assert (call.tool_calls[0].name, call.tool_calls[0].arguments) == ("refund", {"usd": 5})
    assert "not known whether" in told.content


async def test_the_next_turn_learns_of_a_write_whose_result_was_blocked_but_not_the_result():
    guard = {"id": "pii", "use": "pii.regex", "action": "block"}
    chat = Chat(MemoryStore(), guardrails={"tool_result": [guard]})
    chat.tools["refund"] = FakeTool("refund", "paid ann@example.com", side_effect="write_external")
    chat.restart()
    assert (await chat.say("refund")).status == "blocked"
    await chat.say("Did it work?")
    assert chat.shown[2] == "[This call went through. Its result is not available.]"


async def test_a_run_for_one_end_user_can_t_write_into_the_thread_of_another():
    async def handler(s, text):
        return await desk.harness.submit("refund", "Bob's words", thread="a", end_user="bob")

    desk = Desk(tasks=handled_by(handler))
    refused = await desk.run(end_user="ada")
    assert "can't start a run for another" in refused.error.message


async def test_a_saved_turn_keeps_its_history_labels_placeholders_and_end_user(tmp_path):
    rule = {"id": "not-ada", "when": "end_user != 'ada'", "effect": "deny"}
    sections = {"state": {"record": True}, "policy": {"rules": [rule]}}
    chat = Chat(MemoryStore(), guardrails=REVERSIBLE, **sections)
    for text in (f"Mine is {IBAN}", "browse", "profile", "send"):
        last = await chat.say(text, end_user="ada")
    await chat.harness.approve(last.run_id, last.approval.approval_id, "approve", approver=LEAD)
    await chat.say("One", task="echo")
    echoed = await chat.say("Two", task="echo")
    for run_id, first_words in ((last.run_id, "Mine is [IBAN_1]"), (echoed.run_id, "One")):
        text = await case_from(chat.harness._runtime, await read_recording(chat.store, run_id))
        assert IBAN not in text
        assert YAML(typ="safe").load(text)["cases"][0]["history"][0]["content"] == first_words
        (path := tmp_path / "case.yaml").write_text(text)
        [case] = (await chat.harness.evaluate(path)).cases
        assert case.passed, case.grades
