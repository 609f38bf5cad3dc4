"""Redaction that tools can see through: `reversible` on a guard, and `restore` in a manifest."""

import asyncio
import json

import pytest

import harnessweaver as hw
from harnessweaver.engine.state.placeholders import MAX_VALUES, Placeholders
from harnessweaver.errors import SpecError
from harnessweaver.evals.incidents import case_from
from harnessweaver.evals.replay import read_recording
from harnessweaver.testing import (
    FakeTool,
    assert_no_content,
    harness_for_test,
    output,
    scripted,
    text,
    tool_call,
)
from tests.support.guards import AWS_KEY

IBAN, OTHER_IBAN = "DE89 3704 0044 0532 0130 00", "GB82 WEST 1234 5698 7654 32"
REVERSIBLE = {"id": "pii", "use": "pii.regex", "reversible": True}
LEAD = hw.Principal(id="lead", roles=("lead",))
NEEDS_LEAD = {"approval": {"approver_role": "lead"}}


def paying(result=None, **fields):
    fields = {"side_effect": "write_external", "restore": ["iban"]} | fields
    return FakeTool("pay", result or (lambda **arguments: {"paid": arguments}), **fields)


def desk(*replies, tools, guard=REVERSIBLE, handler=None, plugins=(), **sections):
    task = {"tools": [tool.name for tool in tools]}
    if handler:
        task["runner"] = {"use": "session", "handler": handler}
    spec = {"guardrails": {"input": [guard]}, "observability": {"capture_content": True}} | sections
    spec["tasks"] = {"t": task} | sections.get("tasks", {})
    model = scripted(*replies, text("Done."))
    return harness_for_test(spec, model=model, tools=tools, plugins=plugins), model


def seen_by(model):
    return json.dumps([request.model_dump(mode="json") for request in model.requests])


async def guarded_input(value, guard=REVERSIBLE, **options):
    async def handler(s, input):
        return input

    harness, _ = desk(tools=[], guard=guard, handler=handler, **options)
    return (await harness.run("t", value)).output


async def test_policy_the_approver_and_the_tool_see_the_value_and_nobody_else(caplog):
    pay = paying(**NEEDS_LEAD, input_schema={"properties": {"iban": {"pattern": "^DE"}}})
    rule = {"when": "!args.iban.startsWith('DE89')", "effect": "deny"}
    harness, model = desk(tool_call("pay", iban="[IBAN_1]"), tools=[pay], policy={"rules": [rule]})
    caplog.set_level("DEBUG", "harnessweaver")
    waiting = await harness.run("t", f"Refund to {IBAN}")
    assert waiting.approval.call.arguments == {"iban": IBAN}
    done = await harness.approve(waiting.run_id, waiting.approval.approval_id, approver=LEAD)
    assert (done.status, pay.calls) == ("completed", [{"iban": IBAN}])
    assert model.requests[0].messages[-1].content == "Refund to [IBAN_1]"
    assert json.loads(model.requests[-1].messages[-1].content) == {"paid": {"iban": "[IBAN_1]"}}
    events = [event async for event in harness.stream(done.run_id)]
    assert_no_content([done, events, seen_by(model), caplog.text], "3704")


@pytest.mark.parametrize(
    ("value", "left"),
    [
        (
            f"{IBAN}, {OTHER_IBAN}, ada@example.com and {IBAN.replace(' ', '')}",
            "[IBAN_1], [IBAN_2], [EMAIL_1] and [IBAN_1]",
        ),
        (
            {"to": "ada@example.com", "cc": ["bob@example.com", "ADA@example.com"]},
            {"to": "[EMAIL_1]", "cc": ["[EMAIL_2]", "[EMAIL_1]"]},
        ),
        (
            {"phone": 4155550132, "note": "It is 415 555 01 32", "order": 4155550199},
            {"phone": "[PHONE_1]", "note": "It is [PHONE_1]", "order": 4155550199},
        ),
        (f"Not [IBAN_1] but {IBAN}", "Not [quoted IBAN_1] but [IBAN_1]"),
        ({"[IBAN_1]": ["[EMAIL_7]"]}, {"[quoted IBAN_1]": ["[quoted EMAIL_7]"]}),
    ],
)
async def test_a_value_has_one_placeholder_and_nothing_else_passes_for_it(value, left):
    assert await guarded_input(value) == left


async def test_two_reversible_guards_share_the_table():
    secrets = {"use": "secrets.scan", "action": "redact", "reversible": True}
    guards = {"input": [REVERSIBLE, secrets]}
    assert await guarded_input(f"{IBAN} {AWS_KEY}", guardrails=guards) == "[IBAN_1] [SECRET_1]"


@pytest.mark.parametrize(
    ("content", "left"),
    [("Badge *** of Ada", "Badge [BADGE_ID_1] of Ada"), ("Badge *** of ***",) * 2],
)
async def test_a_guard_of_ones_own_is_reversible_as_far_as_its_findings_go(content, left):
    @hw.provider(port="Guardrail", name="badges")
    class Badges:
        async def check(self, text, env):
            found = hw.Finding(type="badge-id", start=6, end=9)
            return hw.GuardResult.redact(content, findings=[found])

    plugins = [hw.Plugin("own", "1.0.0", providers=[Badges])]
    guard = {"use": "own.badges", "reversible": True}
    assert await guarded_input("Badge B17 of Ada", guard, plugins=plugins) == left


@pytest.mark.parametrize(
    ("arguments", "restore", "says"),
    [
        ({"iban": "[IBAN_1]"}, [], "add `restore: [iban]`"),
        ({"iban": "[IBAN_1]", "memo": "[IBAN_1]"}, ["iban"], "add `restore: [memo]`"),
        ({"iban": "to [IBAN_1]"}, ["iban"], "exactly [IBAN_1]"),
        ({"iban": ["[IBAN_1]"]}, ["iban"], "exactly [IBAN_1]"),
        ({"iban": "[IBAN_2]"}, ["iban"], "No guard of this run made [IBAN_2]"),
        ({"iban": "[quoted IBAN_1]"}, ["iban"], "from outside this run"),
    ],
)
async def test_a_write_is_stopped_before_a_placeholder_reaches_it(arguments, restore, says):
    pay = paying(restore=restore, **NEEDS_LEAD)
    harness, _ = desk(tool_call("pay", **arguments), tools=[pay])
    result = await harness.run("t", f"Refund to {IBAN}")
    assert (result.status, pay.calls) == ("blocked", [])
    assert result.error.details["code"] == "placeholder_not_restored"
    assert says in result.error.message
    assert_no_content(result, "3704")


async def test_a_tool_without_restore_never_gets_the_value():
    search = FakeTool("search", lambda q: f"No {q}, try [EMAIL_1]", side_effect="read")
    harness, model = desk(tool_call("search", q="[IBAN_1]"), tools=[search])
    assert (await harness.run("t", f"{IBAN} of ada@example.com")).ok
    assert search.calls == [{"q": "[IBAN_1]"}]
    assert "No [IBAN_1], try [quoted EMAIL_1]" in model.requests[-1].messages[-1].content


async def test_a_plain_placeholder_goes_through_with_a_warning():
    pay = paying(restore=[])
    call = tool_call("pay", iban="[IBAN]", memo="The app's own [EMAIL_1]")
    harness, _ = desk(call, tools=[pay], guard={"use": "pii.regex"})
    result = await harness.run("t", f"Refund to {IBAN}")
    assert (result.status, pay.calls[0]["iban"]) == ("completed", "[IBAN]")
    (warning,) = [event for event in result.trace if event.code == "placeholder_sent"]
    assert "`reversible: true`" in warning.reason


@pytest.mark.parametrize(
    ("entity", "value", "repeated", "left"),
    [
        ("IBAN", IBAN, "ref_de89370400440532013000.", "ref_[IBAN_1]."),
        ("EMAIL", "ada@x.org", "Ada@X.org, nada@x.org", "[EMAIL_1], nada@x.org"),
        ("EMAIL", "ada@x.org", "/find?q=ada%40x.org", "/find?q=[EMAIL_1]"),
        ("PHONE", "(415) 555-0132", ["(415) 555-0132", 4155550132], ["[PHONE_1]"] * 2),
        ("PHONE", "555 0132", "15550132", "15550132"),
        ("PERSON", "Ann", {"Ann": "Ann's Annual"}, {"[PERSON_1]": "[PERSON_1]'s Annual"}),
        ("IP_ADDRESS", "10.1.1.11", "10.1.11.1 10.1.1.112", "10.1.11.1 10.1.1.112"),
        ("LOCATION", "3910", ["3910", "$3910", 3910], ["[LOCATION_1]", "$3910", 3910]),
        ("SECRET", "SECRET", "SECRET [SECRET_1]", "[SECRET_1] [SECRET_1]"),
        ("IBAN", IBAN, "x" * 300_000 + IBAN, "x" * 300_000 + "[IBAN_1]"),
    ],
    ids=range(10),
)
async def test_a_value_is_known_again_however_it_is_written(entity, value, repeated, left):
    table = Placeholders([], lambda entry: None)
    table.assign(entity, value)
    assert await table.conceal(repeated) == left


async def test_past_the_limit_a_value_is_redacted_for_good():
    left = await guarded_input(" ".join(f"u{n}@example.com" for n in range(MAX_VALUES + 1)))
    assert left.endswith(f"[EMAIL_{MAX_VALUES}] [EMAIL]")


async def test_a_result_keeps_its_placeholder_under_plain_redaction_and_a_cut():
    pay = paying(f"Paid to {IBAN}", output={"sanitize": ["pii_redact"], "max_bytes": 18})
    harness, model = desk(tool_call("pay", iban="[IBAN_1]"), tools=[pay])
    await harness.run("t", IBAN)
    assert "Paid to [IBAN_1]" in model.requests[-1].messages[-1].content


async def test_a_number_is_restored_as_the_schema_wants_it():
    schema = {"properties": {"card": {"type": "integer"}}}
    pay = paying(restore=["card"], input_schema=schema)
    harness, model = desk(tool_call("pay", card="[CREDIT_CARD_1]"), tools=[pay])
    result = await harness.run("t", {"card": 4111111111111111})
    assert pay.calls == [{"card": 4111111111111111}]
    assert_no_content([result, seen_by(model)], "41111111")


async def test_neither_an_edit_nor_the_judge_shows_a_model_the_value():
    pay, passes = paying(**NEEDS_LEAD), output({"verdict": "pass"})
    model = scripted(tool_call("pay", iban="[PHONE_1]"), passes, passes, text("Done."))
    spec = {
        "guardrails": {"input": [REVERSIBLE]},
        "tools": {"judge": {"use": "llm.judge", "criteria": "Sane."}},
        "observability": {"capture_content": True},
        "tasks": {"t": {"tools": ["pay"]}},
    }
    harness = harness_for_test(spec, model=model, tools=[pay])
    waiting = await harness.run("t", "My phone is 555 0132")
    edit = {"approver": LEAD, "edited_args": {"iban": "555 0199"}}
    done = await harness.approve(waiting.run_id, waiting.approval.approval_id, "edit", **edit)
    assert (done.status, pay.calls) == ("completed", [{"iban": "555 0199"}])
    assert "[PHONE_2]" in model.requests[-1].messages[-1].content
    events = [event async for event in harness.stream(done.run_id)]
    assert_no_content([done, events, seen_by(model)], "555 0132", "555 0199")


async def test_parallel_branches_keep_their_placeholders_across_waits_and_restarts(tmp_path):
    accounts, passes = {"a": IBAN, "b": OTHER_IBAN}, []
    find = FakeTool("find", lambda who: accounts[who], side_effect="read")
    pay = paying(**NEEDS_LEAD)

    async def handler(s, input):
        passes.append(first_done := asyncio.Event())

        async def refund(who, is_first):
            if not is_first:
                await first_done.wait()
            account = await s.tool("find", who=who)
            first_done.set()
            await s.tool("pay", iban=account, who=who)
            return account

        # The branches swap their order at each pass.
        b_first = len(passes) % 2 == 1
        return await asyncio.gather(refund("a", not b_first), refund("b", b_first))

    def restarted():
        store = {"use": "sqlite", "path": str(tmp_path / "runs.db")}
        sections = {"guardrails": {"tool_result": [REVERSIBLE]}, "state": store}
        return desk(tools=[find, pay], handler=handler, **sections)[0]

    async with restarted() as harness:
        result = await harness.run("t", "Go")
    while result.approval:
        async with restarted() as harness:
            approval_id = result.approval.approval_id
            result = await harness.approve(result.run_id, approval_id, approver=LEAD)
    assert (result.output, len(find.calls)) == (["[IBAN_2]", "[IBAN_1]"], 2)
    assert sorted((call["who"], call["iban"]) for call in pay.calls) == list(accounts.items())


@pytest.mark.parametrize("record", [False, True])
async def test_the_values_live_as_long_as_the_journal(record):
    harness, _ = desk(tool_call("pay", iban="[IBAN_1]"), tools=[paying()], state={"record": record})
    result = await harness.run("t", IBAN)
    store = harness._runtime.store
    assert (IBAN in repr(await store.journal(result.run_id))) is record
    assert IBAN not in repr(await store.load_run(result.run_id))


async def test_a_recorded_run_replays_and_is_saved_as_a_case_without_its_values(tmp_path):
    pay = paying(**NEEDS_LEAD)
    harness, _ = desk(tool_call("pay", iban="[PHONE_1]"), tools=[pay], state={"record": True})
    waiting = await harness.run("t", "My phone is 555 0132, not [PHONE_1]")
    await harness.approve(waiting.run_id, waiting.approval.approval_id, approver=LEAD)
    report = await harness.replay(waiting.run_id)
    assert (report.differs, report.changed_requests, len(pay.calls)) == (False, 0, 1)
    runtime = harness._runtime
    case = await case_from(runtime, await read_recording(runtime.store, waiting.run_id))
    assert "555 0132" not in case
    (tmp_path / "case.yaml").write_text(case)
    assert (await harness.evaluate(tmp_path / "case.yaml")).passed


async def test_what_a_handler_brings_in_is_escaped_but_not_what_it_was_given():
    async def handler(s, input):
        await s.memory.put("old", input)
        item = hw.ContextItem(id="a", content=f"Pay [IBAN_1] or {IBAN}", source="mail")
        return [
            await s.guard("input", f"They wrote: {input}"),
            await s.guard("input", "Pay [IBAN_1] instead"),
            await s.memory.get("old"),
            (await s.context("own").check([item]))[0].content,
        ]

    harness, _ = desk(tools=[], handler=handler, context={"own": {"use": "passthrough"}})
    assert (await harness.run("t", f"Use {IBAN}")).output == [
        "They wrote: Use [IBAN_1]",
        "Pay [quoted IBAN_1] instead",
        "Use [quoted IBAN_1]",
        "Pay [quoted IBAN_1] or [IBAN_1]",
    ]


async def test_a_child_gets_the_values_of_the_placeholders_that_it_is_passed():
    async def parent(s, input):
        return (await s.run("child", input.split()[1])).output

    async def child(s, input):
        await s.tool("pay", iban=input)
        return [input, await s.guard("input", "FR14 2004 1010 0505 0001 3M02 606")]

    pay = paying(**NEEDS_LEAD)
    tasks = {"child": {"runner": {"use": "session", "handler": child}, "tools": ["pay"]}}
    harness, _ = desk(tools=[pay], handler=parent, tasks=tasks)
    waiting = await harness.run("t", f"{IBAN.replace(' ', '')} {OTHER_IBAN}")
    request = waiting.approval
    await harness.approve(request.run_id, request.approval_id, approver=LEAD)
    assert pay.calls == [{"iban": OTHER_IBAN}]
    assert (await harness.resume(waiting.run_id)).output == ["[IBAN_2]", "[quoted IBAN_3]"]


def test_restore_must_name_an_argument(tmp_path):
    spec = {"transport": "native", "input_schema": {"properties": {"iban": {}}}, "restore": ["ibn"]}
    manifest = {"kind": "Tool", "metadata": {"name": "pay"}, "spec": spec}
    head = {"apiVersion": "harnessweaver/v1"}
    (tmp_path / "pay.tool.yaml").write_text(json.dumps(head | manifest))
    app = {"kind": "Harness", "tools": {"manifests": ["pay.tool.yaml"]}}
    (tmp_path / "harness.yaml").write_text(json.dumps(head | app))
    with pytest.raises(SpecError, match=r"no argument named ibn.*iban"):
        hw.load_spec(tmp_path / "harness.yaml")
