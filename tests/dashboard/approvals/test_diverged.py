"""A write that may repeat an earlier one, as the people who must decide meet it."""

import asyncio
import json

import pytest
from django.contrib.messages import get_messages

from dashboard.approvals.models import Request
from dashboard.audit.models import Entry
from dashboard.tenancy.erasure import erase
from tests.support.people import owner

EMAIL = "ada@example.com"


def charging(fee):
    async def code(s):
        await s.tool("refund", usd=fee, note=f"Fee for {EMAIL}")
        await s.tool("refund", usd=250)
        return "done"

    return code


@pytest.fixture
def diverged(till):
    """The fee of 20 is paid, and then a deploy makes it 21."""
    till.open(charging(20), guardrails={"input": [{"id": "pii", "use": "pii.regex"}]})
    till.run()
    till.deploy(charging(21))
    till.answer("approve")
    till.go_on()
    [request] = till.open_requests
    return request


def test_the_page_sets_both_calls_side_by_side_and_marks_what_differs(till, diverged):
    response = till.browser.get(f"/approvals/{diverged.pk}/")
    page = till.page(f"/approvals/{diverged.pk}/")
    assert "Earlier call New call" in page
    assert "(differs) $20.00 $21.00" in page
    assert response.text.count('class="differs"') == 1
    assert "Outcome Returned without an error" in page
    assert all(words in page for words in ("It is separate: go on", "Check again", "Stop the run"))
    assert 'value="approve"' not in response.text
    assert 'value="reject"' not in response.text
    assert "to say whether “refund” repeats an earlier call" in till.view()["summary"]
    assert till.rows[-1] == ("Possible repeat of refund", "Waiting for finance")


def test_it_comes_before_older_approvals_and_takes_no_bulk_answer(till, diverged):
    till.desk.clock.set(diverged.requested_at.replace(year=2025))
    till.run()
    listed = till.api.get("approvals", mine=True).json()["items"]
    assert [each["kind"] for each in listed] == ["diverged", "approval"]
    assert listed[0]["decisions"] == ["retry", "continue", "stop"]
    assert listed[0]["earlier_calls"][0]["arguments"]["usd"] == 20
    assert "Possible repeat" in till.page("/approvals/")

    chosen = {"id": diverged.pk, "decision": "approve"}
    assert "needs an answer of its own" in till.browser.get("/approvals/several/", chosen).text
    refused = till.browser.post("/approvals/several/", chosen)
    assert "Not approved" in str(*get_messages(refused.wsgi_request))
    assert till.browser.get(f"/approvals/{diverged.pk}/edit/").status_code == 302
    assert Request.objects.get(pk=diverged.pk).status == "pending"


@pytest.mark.parametrize(
    ("decision", "said", "paid"),
    [
        ("continue", "Confirmed as separate", [20, 21, 250]),
        ("retry", "Sent back to be checked again", [20, 250]),
        ("stop", "Stopped", [20]),
    ],
)
def test_each_answer_reads_the_same_on_the_page_the_history_and_the_timeline(
    till, diverged, decision, said, paid
):
    if decision == "retry":
        till.deploy(charging(20))
    assert f"{said} by Fiona Finance" in till.answer(decision)
    till.go_on()
    assert till.desk.paid == paid
    assert f"{said} by Fiona Finance" in till.page("/approvals/?show=history")
    assert f"Possible repeat of refund {said} by Fiona Finance" in till.page()


def test_stopping_says_what_stands_and_what_was_never_made(till, diverged):
    till.answer("stop")
    till.go_on()
    assert "Blocked: Fiona Finance stopped the run" in till.page()
    assert ("Earlier call of refund", "It stands, though the run stopped") in till.rows
    assert "refund was not carried out" in dict(till.rows)


def test_earlier_calls_are_redacted_when_the_run_ends_and_always_in_the_audit(till, diverged):
    assert EMAIL in diverged.payload
    till.answer("stop", reason="Ask Ada")
    till.go_on()
    diverged.refresh_from_db()
    entry = Entry.objects.get(target=diverged.pk)
    assert json.loads(entry.details)["earlier_calls"] == [
        {"tool": "refund", "arguments": {"usd": 20, "note": "Fee for [EMAIL]"}}
    ]
    assert EMAIL not in diverged.payload + till.api.get(f"runs/{till.run_id}/export").text

    erase(owner().actor, till.fiona.row.pk)
    kept = owner().client().get(f"/api/v1/runs/{till.run_id}/export").text
    assert till.run_id in kept
    assert "fiona" not in kept + Request.objects.get(pk=diverged.pk).payload


def test_a_child_run_is_shown_with_what_it_wrote(till):
    async def child(s):
        await s.tool("refund", usd=20)

    def parent(order):
        async def code(s):
            await s.run("child", order)
            await s.tool("refund", usd=250)

        return code

    till.open(parent("A1"), child=child)
    till.run()
    till.deploy(parent("A-1"), child)
    till.answer("approve")
    till.go_on()
    page = till.page(f"/approvals/{till.open_requests[0].pk}/")
    assert "Input (differs) A1 A-1" in page
    assert "refund, in a child run: Returned without an error" in page


def test_a_pass_that_goes_again_says_so_and_shows_each_payment_once(till):
    async def before(s):
        await s.tool("refund", usd=20)
        await s.tool("refund", usd=250)

    async def after(s):
        lock = asyncio.Lock()

        async def pay(usd):
            async with lock:
                await s.tool("refund", usd=usd)

        await asyncio.gather(pay(5), pay(20))

    till.open(before)
    till.run()
    till.deploy(after)
    till.answer("approve")
    assert till.go_on().ok
    titles = [title for title, _ in till.rows]
    assert till.desk.paid == [20, 5]
    assert (titles.count("refund"), titles.count("Started from the top")) == (2, 1)
