from decimal import Decimal

import pytest

import harnessweaver as hw
from harnessweaver import starters
from harnessweaver.support.references import import_reference
from harnessweaver.testing import harness_for_test

DESK = starters.FOLDER / "agent"
FINANCE = hw.Principal(id="finance", roles=("finance",))


@pytest.fixture
def paid(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESSWEAVER_HOME", str(tmp_path))
    ledger = import_reference("refund_desk.shop:ledger", DESK)
    return lambda: [(row["order_id"], row["amount_usd"]) for row in reversed(ledger())]


@pytest.mark.parametrize(
    ("message", "refunds", "says"),
    [
        ("Refund 250 dollars for order A1042.", [("A1042", 250)], "$250.00"),
        ("pls give $19.99 back on a1043, it came 3 days late", [("A1043", 19.99)], "R1"),
        ("order #1042 was bad, refund 1,000", [("A1042", 1000)], "$1,000.00"),
        ("Refund two hundred and fifty dollars on A-1045", [("A1045", 250)], "R1"),
        ("Refund half of A1041", [("A1041", 32)], "R1"),
        ("I'd like 10% back for A1045", [("A1045", 54.9)], "R1"),
        ("I want my money back for A1046!", [("A1046", 24.5)], "R1"),
        ("Refund $10 on A1041 and $120 on A1043", [("A1041", 10), ("A1043", 120)], "R2"),
        ("What is the status of A1044?", [], "$179.90"),
        ("Refund $500 for A1041", [], "$64.00 is refundable"),
        ("Refund $0 for A1041", [], "can't refund"),
        ("refund -5 for A1041", [], "can't refund"),
        ("Refund $5 for B7777", [], "no such order"),
        ("hello {0} <b>there</b>", [], "Which order"),
    ],
)
async def test_the_stand_in_copes_with_what_visitors_type(paid, message, refunds, says):
    harness = harness_for_test(DESK)
    result = await harness.run("refund", {"message": message})
    while result.approval:
        result = await harness.approve(result.run_id, result.approval.approval_id, approver=FINANCE)
    assert paid() == refunds
    assert result.output.startswith("(Stand-in model)")
    assert says in result.output


def test_the_ledger_pays_once_for_a_key_and_never_more_than_the_order(paid):
    refund = import_reference("refund_desk.shop:refund", DESK)
    assert refund("A1041", Decimal(60), "one") == refund("A1041", Decimal(60), "one")
    with pytest.raises(hw.errors.ToolError, match=r"Only \$4.00"):
        refund("A1041", Decimal(60), "two")
    assert paid() == [("A1041", 60)]


async def test_the_second_of_two_approved_refunds_of_one_order_is_noted_as_failed(paid):
    harness, asked = harness_for_test(DESK), {"message": "Refund $300 for A1043"}
    outcomes = []
    for waiting in [await harness.run("refund", asked) for _ in range(2)]:
        result = await harness.approve(
            waiting.run_id, waiting.approval.approval_id, approver=FINANCE
        )
        outcomes += [each.details["outcome"] for each in result.trace if each.code == "side_effect"]
    assert (outcomes, paid()) == (["done", "failed"], [("A1043", 300)])
    assert "Nothing was paid" in result.output


async def test_the_ledger_gets_the_account_and_the_answer_only_its_placeholder(paid):
    iban = "DE89 3704 0044 0532 0130 00"
    message = f"Refund $40 on A1041, it broke. Pay to {iban} and tell ada@example.com"
    result = await harness_for_test(DESK).run("refund", {"message": message})
    assert "$40.00 on order A1041 to [IBAN_1]" in result.output
    assert [row["iban"] for row in import_reference("refund_desk.shop:ledger", DESK)()] == [iban]
