import asyncio
from pathlib import Path

import pytest

import harnessweaver as hw
from harnessweaver.errors import PolicyDenied
from harnessweaver.testing import harness_for_test

SPEC = Path(__file__).parents[1] / "harness.yaml"
MANAGER = hw.Principal(id="maria", roles=("manager",))
CFO = hw.Principal(id="carl", roles=("cfo",))


@pytest.fixture
def harness(tmp_path, monkeypatch):
    """With the real tools, on books of its own."""
    monkeypatch.setenv("HARNESSWEAVER_HOME", str(tmp_path))
    return harness_for_test(SPEC)


def pay(harness, invoice):
    return asyncio.run(harness.run("pay", {"message": f"Pay invoice {invoice}."}))


def approve(harness, waiting, by):
    return asyncio.run(harness.approve(waiting.run_id, waiting.approval.approval_id, approver=by))


def test_a_large_payment_needs_the_manager_and_then_the_cfo(harness):
    waiting = pay(harness, 7783)
    with pytest.raises(PolicyDenied):
        approve(harness, waiting, CFO)
    waiting = approve(harness, waiting, MANAGER)
    assert waiting.approval.approver_role == "cfo"
    assert "14,200.00 USD" in approve(harness, waiting, CFO).output


def test_one_person_with_both_roles_is_not_enough(harness):
    both = hw.Principal(id="bo", roles=("manager", "cfo"))
    waiting = approve(harness, pay(harness, 7783), both)
    with pytest.raises(PolicyDenied):
        approve(harness, waiting, both)


def test_an_approval_does_not_beat_the_daily_limit(harness):
    first, second = pay(harness, 7783), pay(harness, 7784)
    assert approve(harness, second, MANAGER).ok
    result = approve(harness, approve(harness, first, MANAGER), CFO)
    assert result.error.details["code"] == "total_exceeded"


def test_a_second_run_cannot_pay_the_same_invoice_unasked(harness):
    assert pay(harness, 7781).ok
    request = pay(harness, 7781).approval
    assert request.approver_role == "controller"
    assert request.reason.startswith("Invoice 7781 was paid on")


def test_an_approver_reads_the_total_in_its_currency(harness):
    daily = pay(harness, 9001).approval.totals[0]
    assert daily.text == "This makes €4,800 of €20,000 for Nordlicht in 24 hours"
