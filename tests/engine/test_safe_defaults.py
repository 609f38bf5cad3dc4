"""What a manifest leaves out, what a deploy changes in one, and whose a key is."""

import pytest

import harnessweaver as hw
from harnessweaver.spec.model.manifest import definition_digest
from harnessweaver.testing import FakeTool, text, tool_call
from tests.support.desk import AMOUNT, Desk, cause, refund_tool
from tests.support.shapes import desk_with, paying

ASKS = {"rules": [{"when": "true", "effect": "require_approval"}]}


@pytest.mark.parametrize(
    ("manifest", "sections", "is_write"),
    [
        ({"approval": {}}, {}, True),
        ({"approval": {"when": "args.usd > 100"}}, {}, True),
        ({"risk": "high"}, {}, True),
        ({}, {"policy": ASKS}, True),
        ({"approval": {}, "side_effect": "none"}, {}, False),
        ({"risk": "high", "side_effect": "read"}, {"policy": ASKS}, False),
        ({}, {}, False),
    ],
)
async def test_a_risky_call_counts_as_a_write_unless_its_manifest_says(
    manifest, sections, is_write
):
    desk = desk_with(paying(20), refund=FakeTool("refund", ConnectionError, **manifest), **sections)
    result = await desk.run()
    if result.approval and result.approval.kind == "approval":
        result = await desk.answer(result)
    assert [each.kind for each in result.approvals] == ["unknown_outcome"] * is_write


async def test_loading_warns_of_it_and_an_eval_does_not_run_it():
    desk = desk_with(paying(20), refund=FakeTool("refund", risk="high"))
    assert ["counts as a write" in str(each) for each in desk.runtime.spec.warnings] == [True]
    suite = await desk.harness.evaluate(
        {"task": "refund", "graders": ["schema_valid"], "cases": [{"id": "a"}]}
    )
    assert (suite.cases[0].placeholders, desk.paid) == (("refund",), [])


def amount(required=("usd",), **properties):
    return {**AMOUNT, "properties": AMOUNT["properties"] | properties, "required": list(required)}


def by_reference(**usd):
    return {"properties": {"usd": {"$ref": "#/$defs/usd"}}, "$defs": {"usd": usd, "x": {}}}


@pytest.mark.parametrize(
    ("before", "after", "is_paid"),
    [
        (AMOUNT, amount(memo={"type": "string"}), True),
        (AMOUNT, amount(note={"type": "integer"}), True),
        (AMOUNT, {**AMOUNT, "description": "A refund."}, True),
        (AMOUNT, amount(["usd", "memo"], memo={"type": "string"}), False),
        (AMOUNT, amount(usd={"type": "number", "description": "In cents."}), False),
        (AMOUNT, amount(usd={"type": "number", "maximum": 100}), False),
        (by_reference(type="number"), by_reference(type="number") | {"title": "New"}, True),
        (by_reference(type="number"), by_reference(type="number", description="Cents"), False),
    ],
)
async def test_an_approval_outlasts_a_schema_change_that_spares_its_arguments(
    before, after, is_paid
):
    desk = desk_with(paying(250), refund=refund_tool(input_schema=before))
    waiting = await desk.run()
    desk.tools[0] = desk.refund = refund_tool(input_schema=after)
    desk.restart()
    ended = await desk.answer(waiting)
    assert (cause(ended), desk.paid) == ((None, [250]) if is_paid else ("digest_mismatch", []))


async def test_a_pinned_tool_is_stopped_by_any_schema_change():
    def pinned(schema):
        digest = definition_digest(hw.ToolSpec(name="refund", input_schema=schema))
        return refund_tool(input_schema=schema, definition_digest=digest)

    desk = desk_with(paying(250), refund=pinned(AMOUNT))
    waiting = await desk.run()
    desk.tools[0] = desk.refund = pinned(amount(memo={"type": "string"}))
    desk.restart()
    assert (cause(await desk.answer(waiting)), desk.paid) == ("digest_mismatch", [])


async def test_a_tool_that_a_deploy_takes_from_a_direct_task_is_not_called():
    desk = Desk(tool_call("refund", usd=250), text("Done."))
    waiting = await desk.run()
    desk.restart(tasks={"refund": {"tools": ["email"]}})
    assert (cause(await desk.answer(waiting)), desk.paid) == ("tool_not_offered", [])


@pytest.mark.parametrize("start", ["run", "submit"])
async def test_one_principals_idempotency_key_gives_another_nothing(start):
    desk = desk_with(paying(20))
    first = await desk.run(principal="ann", idempotency_key="k")
    with pytest.raises(hw.errors.IdempotencyConflict) as refusal:
        await getattr(desk.harness, start)(
            "refund", "Please refund me.", principal="bob", idempotency_key="k"
        )
    assert first.run_id not in refusal.value.to_info().model_dump_json()
    assert (await desk.run(principal="ann", idempotency_key="k")).run_id == first.run_id
    assert desk.paid == [20]
