import asyncio
from pathlib import Path

import pytest

import harnessweaver as hw
from harnessweaver.testing import FakeTool, assert_no_content, harness_for_test

SPEC = Path(__file__).parents[1] / "harness.yaml"
FINANCE = hw.Principal(id="finance", roles=("finance",))


@pytest.fixture
def refund(tmp_path, monkeypatch):
    """Takes the place of the real tool, under the real manifest."""
    monkeypatch.setenv("HARNESSWEAVER_HOME", str(tmp_path))
    return FakeTool("refund", {"refund_id": "R1", "order_id": "A1042", "amount_usd": 0})


def test_a_small_refund_needs_nobody(refund):
    harness = harness_for_test(SPEC, tools=[refund])
    result = asyncio.run(harness.run("refund", {"message": "Refund $40 for order A1042."}))
    assert result.ok
    assert [call["amount_usd"] for call in refund.calls] == [40]


def test_a_large_refund_waits_for_finance(refund):
    async def scenario():
        harness = harness_for_test(SPEC, tools=[refund])
        waiting = await harness.run("refund", {"message": "Refund $250 for order A1042."})
        assert (waiting.approval.approver_role, refund.calls) == ("finance", [])
        return await harness.approve(waiting.run_id, waiting.approval.approval_id, approver=FINANCE)

    assert asyncio.run(scenario()).ok
    assert [call["amount_usd"] for call in refund.calls] == [250]


def test_the_tool_gets_the_account_that_the_model_never_sees(refund):
    message = "Refund $40 for order A1042 to DE89 3704 0044 0532 0130 00."
    result = asyncio.run(harness_for_test(SPEC, tools=[refund]).run("refund", {"message": message}))
    assert [call["iban"] for call in refund.calls] == ["DE89 3704 0044 0532 0130 00"]
    assert_no_content(result, "3704")


def test_policy_denies_a_refund_above_the_cap():
    arguments = {"order_id": "A1042", "amount_usd": 1200}
    verdict = asyncio.run(harness_for_test(SPEC).authorize("refund", arguments))
    assert (verdict.decision, verdict.code) == ("block", "policy_denied")
