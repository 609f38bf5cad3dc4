import asyncio
from pathlib import Path

import pytest

import harnessweaver as hw
from harnessweaver.testing import FakeTool, harness_for_test

SPEC = Path(__file__).parents[1] / "harness.yaml"
FINANCE = hw.Principal(id="fay", roles=("finance",))


@pytest.fixture
def refund():
    """In the place of the MCP server. The tool's own manifest still governs it."""
    return FakeTool("refund", {"refunded": True})


@pytest.fixture
def harness(refund):
    return harness_for_test(SPEC, tools=[refund])


def call(harness, usd):
    """The run that a door makes of a client's call."""
    asked = {"tool": "refund", "arguments": {"order": "A1042", "usd": usd}}
    return asyncio.run(harness.run("support", asked))


def test_a_small_refund_is_paid_at_once(harness, refund):
    assert call(harness, 25).ok
    assert refund.calls == [{"order": "A1042", "usd": 25}]


def test_a_large_refund_waits_for_finance(harness, refund):
    waiting = call(harness, 250)
    assert (waiting.approval.approver_role, refund.calls) == ("finance", [])
    ids = (waiting.run_id, waiting.approval.approval_id)
    assert asyncio.run(harness.approve(*ids, approver=FINANCE)).ok
    assert refund.calls == [{"order": "A1042", "usd": 250}]


def test_a_refund_above_the_cap_is_blocked(harness, refund):
    assert (call(harness, 1200).status, refund.calls) == ("blocked", [])
