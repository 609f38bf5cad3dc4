"""Answering through the pages, with a client that runs no script and opens no socket."""

import html
import json
import re
from datetime import timedelta

import pytest

from dashboard.approvals.models import Request
from harnessweaver.errors import StoreUnavailable
from tests.support.people import make_person, outsider, owner, teammate


def text_of(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", response.text)).split())


def answer(person, approval_id, decision, **fields):
    data = {"decision": decision, **fields}
    return person.client().post(f"/approvals/{approval_id}/", data, follow=True)


def read(person, approval_id):
    return person.client().get(f"/approvals/{approval_id}/")


def edit(person, approval_id, **arguments):
    data = {"decision": "edit", "reviewed": json.dumps({"order_id": "A1042", **arguments})}
    return person.client().post(f"/approvals/{approval_id}/edit/", data, follow=True)


def status(approval_id):
    return Request.objects.get(pk=approval_id).status


def test_a_request_says_who_asked_for_what_and_which_rule_held_it(desk, fiona):
    teammate()
    [asked] = desk.ask("Please refund my lamp")
    page = text_of(read(fiona, asked))
    for expected in (
        "Issue refund with order ID A1042 and amount $250.00",
        "Theo Teammate started the task refund",
        "High risk",
        "tools[issue_refund].approval",
        "Please refund my lamp",
        "Expires",
    ):
        assert expected in page
    assert "untrusted" not in page
    assert "Full timeline" not in page


def test_approving_pays_once_and_the_loser_learns_who_won(desk, fiona):
    [asked] = desk.ask()
    assert "Approved by Fiona Finance" in text_of(answer(fiona, asked, "approve"))
    late = answer(owner(), asked, "reject", reason="Too much")
    assert late.status_code == 409
    assert "Approved by Fiona Finance" in text_of(late)
    assert "You had written: Too much" in text_of(late)
    assert desk.go_on().ok
    assert desk.paid == [250]


def test_a_rejection_keeps_its_reason_in_the_history(desk, fiona):
    [asked] = desk.ask()
    answer(fiona, asked, "reject", reason="Already refunded")
    desk.go_on()
    history = fiona.client().get("/approvals/?show=history")
    assert "Rejected by Fiona Finance: Already refunded" in text_of(history)
    assert desk.paid == []


def test_untrusted_content_and_hidden_characters_are_pointed_out(desk, fiona):
    [asked] = desk.ask("look up my order")
    page = read(fiona, asked)
    assert "read untrusted content" in text_of(page)
    assert "look_up_order" in text_of(page)
    several = fiona.client().get("/approvals/several/", {"id": asked, "decision": "approve"})
    for response in (page, several, fiona.client().get("/approvals/")):
        assert "A10U+200B42" in text_of(response)
        assert not re.search("[\u202e\u200b]|<img src=x", response.text)


@pytest.mark.parametrize(
    ("person", "reading", "answering"),
    [
        (outsider, 404, 404),
        (teammate, 200, 403),
        (lambda: make_person("nia", roles=["finance"]), 403, 403),
        (lambda: make_person("nia", roles=["finance"], allow=["approve:other"]), 403, 403),
        (lambda: make_person("nia", roles=["finance"], allow=["view"]), 200, 403),
        (lambda: make_person("nia", allow=["approve"]), 200, 403),
        (lambda: make_person("nia", superuser=True), 200, 403),
        (lambda: make_person("theo", roles=["finance"], allow=["approve"]), 200, 403),
    ],
    ids=["outsider", "requester", "role", "other task", "viewer", "grant", "superuser", "own"],
)
def test_who_cannot_answer(desk, person, reading, answering):
    [asked] = desk.ask()
    someone = person()
    assert read(someone, asked).status_code == reading
    assert 'value="approve"' not in read(someone, asked).text
    assert answer(someone, asked, "approve").status_code == answering
    assert edit(someone, asked, amount_usd=5).status_code == answering
    assert asked not in someone.client().get("/approvals/").text
    assert status(asked) == "pending"


def test_an_answer_needs_the_forms_token(desk, fiona):
    [asked] = desk.ask()
    client = fiona.client(enforce_csrf_checks=True)
    response = client.post(f"/approvals/{asked}/", {"decision": "approve"})
    assert (response.status_code, status(asked)) == (403, "pending")
    assert "That form has expired" in response.text


@pytest.mark.parametrize("decision", ["", "edit", "yes", "happened"])
def test_an_answer_that_the_page_does_not_offer_is_refused(desk, fiona, decision):
    [asked] = desk.ask()
    assert answer(fiona, asked, decision).status_code == 422
    assert status(asked) == "pending"


def test_a_quorum_counts_each_person_once(desk, fiona):
    [asked] = desk.ask(task="pair")
    assert "1 of 2" in text_of(answer(fiona, asked, "approve"))
    assert answer(fiona, asked, "approve").status_code == 403
    assert asked not in fiona.client().get("/approvals/").text
    assert "1 of 2 votes" in text_of(owner().client().get("/approvals/"))
    answer(owner(), asked, "approve")
    desk.go_on()
    assert desk.paid == [250]


def test_a_voter_can_still_reject(desk, fiona):
    [asked] = desk.ask(task="pair")
    assert 'value="reject"' in answer(fiona, asked, "approve").text
    answer(fiona, asked, "reject")
    assert status(asked) == "rejected"


def test_an_edit_shows_before_and_after_and_pays_the_new_amount(desk, fiona):
    [asked] = desk.ask()
    page = edit(fiona, asked, amount_usd=50)
    assert "with order ID A1042 and amount $50.00" in text_of(page)
    assert "Order ID A1042Unchanged Amount USD $250.00$50.00" in text_of(page)
    desk.go_on()
    assert desk.paid == [50]


@pytest.mark.parametrize("amount", [50_000, "fifty", -1])
def test_a_refused_edit_leaves_the_request_open_and_the_form_filled(desk, fiona, amount):
    [asked] = desk.ask()
    page = edit(fiona, asked, amount_usd=amount)
    assert (page.status_code, status(asked)) == (422, "pending")
    assert str(amount) in page.text


def test_a_stale_page_cannot_approve_someone_elses_edit(desk, fiona):
    [asked] = desk.ask(task="pair")
    edit(fiona, asked, amount_usd=900)
    [successor] = [request.approval_id for request in desk.go_on().approvals]
    stale = answer(owner(), asked, "approve")
    assert stale.status_code == 409
    assert f'/approvals/{successor}/">a request of their own' in stale.text
    assert (status(successor), desk.paid) == ("pending", [])


def test_a_request_is_passed_on_and_then_expires(desk, fiona):
    controller = make_person("cleo", roles=["controller"], allow=["approve"])
    [asked] = desk.ask(task="passed_on")
    assert asked not in controller.client().get("/approvals/").text
    desk.wait(timedelta(hours=2))
    assert asked in controller.client().get("/approvals/").text
    assert asked not in fiona.client().get("/approvals/").text
    desk.wait(timedelta(days=1))
    late = answer(controller, asked, "approve")
    assert late.status_code == 409
    assert "Nobody answered in time" in text_of(late)


@pytest.mark.parametrize(
    ("decision", "paid", "ends"),
    [("happened", [75], True), ("retry", [75, 75], False), ("stop", [75], True)],
)
def test_an_unknown_outcome_has_three_answers_of_its_own(desk, fiona, decision, paid, ends):
    [asked] = desk.ask("wire it")
    page = read(fiona, asked)
    assert "first attempt may still be alive" in text_of(page)
    assert re.findall('name="decision" value="(.*?)"', page.text) == ["happened", "retry", "stop"]
    assert answer(fiona, asked, "approve").status_code == 422
    answer(fiona, asked, decision)
    assert desk.go_on().status.is_terminal == ends
    assert desk.paid == paid


@pytest.mark.parametrize(("typed", "result"), [("00417", "00417"), ('{"id": 4}', {"id": 4})])
def test_the_result_of_an_unknown_outcome_is_text_or_json(desk, fiona, typed, result):
    [asked] = desk.ask("wire it")
    broken = answer(fiona, asked, "happened", result='{"id":')
    assert (broken.status_code, status(asked)) == (422, "pending")
    answer(fiona, asked, "happened", result=typed)
    assert Request.objects.get(pk=asked).stored().votes[-1].result == result


def test_several_are_confirmed_first_and_unknown_outcomes_are_refused(desk, fiona):
    [unknown] = desk.ask("wire it")
    [foreign] = desk.ask(tenant=outsider().row.tenant.slug)
    first, taken, third = desk.ask("three")
    answer(owner(), taken, "reject")
    choice = {"id": [unknown, foreign, first, taken, third], "decision": "approve"}

    confirmation = fiona.client().get("/approvals/several/", choice)
    assert re.findall('name="id" value="(.*?)"', confirmation.text) == [first, third]
    assert status(first) == "pending"

    report = fiona.client().post("/approvals/several/", choice, follow=True)
    assert "You approved 2 requests" in text_of(report)
    assert re.findall('Not approved: <a href="/approvals/(.*?)/"', report.text) in (
        [unknown, taken],
        [taken, unknown],
    )
    assert "B2002" in text_of(report)
    assert "already rejected, by Olivia Owner" in text_of(report)
    assert text_of(report).count("1 was not approved") == 1
    assert (status(unknown), status(foreign)) == ("pending", "pending")
    desk.go_on()
    assert desk.paid == [75, 110, 130]


def test_an_outage_is_a_503_page(desk, fiona, monkeypatch):
    async def down(*args, **kwargs):
        raise StoreUnavailable("The database is unavailable.")

    [asked] = desk.ask()
    monkeypatch.setattr(type(desk.runtime.store), "revise_request", down)
    response = answer(fiona, asked, "approve")
    assert (response.status_code, status(asked)) == (503, "pending")
    assert "The database isn't answering" in response.text
