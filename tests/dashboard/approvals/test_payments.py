"""A payment in two stages: its pages, its notices, and the record that it leaves."""

import csv
import io
import json
import os
from pathlib import Path

import pytest
from asgiref.sync import async_to_sync
from django.core import mail

from dashboard.approvals.mail import mail_approvers
from dashboard.approvals.models import Notice, Request
from dashboard.audit.models import Entry
from dashboard.runs.models import EventBatch
from dashboard.tenancy.enrolment import add_principal
from harnessweaver.contract.clock import FakeClock
from harnessweaver.engine import Runtime
from harnessweaver.providers.builtin.channels.recipients import Recipients
from harnessweaver.providers.builtin.channels.wording import LinkingConfig
from harnessweaver.spec import load_spec
from tests.dashboard.approvals.conftest import Desk
from tests.dashboard.approvals.test_answering import answer, read, text_of
from tests.support.people import make_person, outsider, owner, teammate

SPEC = Path(__file__).parents[2] / "support" / "payables" / "harness.yaml"
IBAN, OTHER_IBAN = "DE89 3704 0044 0532 0130 00", "GB82 WEST 1234 5698 7654 32"
ASKED = {"iban": IBAN, "payee": "ana@acme.example", "amount": 12_000}


@pytest.fixture
def desk(store, serve_apps):
    Path(os.environ["HARNESSWEAVER_HOME"], "payments").unlink(missing_ok=True)
    runtime = Runtime(load_spec(SPEC), clock=FakeClock(), store=store)
    serve_apps([runtime])
    teammate()
    return Desk(runtime)


def approver(name, *roles):
    return make_person(name, roles=roles, allow=["approve"], display_name=name.title())


@pytest.fixture
def mia(store):
    return approver("mia", "manager")


@pytest.fixture
def cleo(store):
    return approver("cleo", "cfo")


def edit(desk, person, asked, **changes):
    data = {"decision": "edit", "reviewed": json.dumps(ASKED | changes), "reason": "New details"}
    person.client().post(f"/approvals/{asked}/edit/", data)
    return desk.go_on().approval.approval_id


def waits_for(person, asked):
    return f"row-{asked}" in person.client().get("/approvals/").text


def get(person, path, **query):
    return person.client().get(path, query, headers=person.bearer())


def exported(person, path="/api/v1/audit/side-effects", **query):
    @async_to_sync
    async def whole(response):
        return b"".join([part async for part in response.streaming_content]).decode("utf-8-sig")

    return whole(get(person, path, **query))


def side_effects(person, **query):
    return [json.loads(line) for line in exported(person, **query).splitlines()]


def test_each_stage_is_asked_in_turn_and_the_page_shows_the_chain(desk, mia, cleo):
    [asked] = desk.ask("pay", task="invoice")
    assert (waits_for(mia, asked), waits_for(cleo, asked)) == (True, False)
    page = text_of(read(cleo, asked))
    assert "Pay €12,000.00 to ana@acme.example" in page
    assert "It is not your turn yet" in page
    assert "Stage 1 · Role manager Next" in page
    assert "Passes to deputy" in page
    assert not Notice.objects.exists()

    answer(mia, asked, "approve", reason="Matches the order")
    assert (waits_for(mia, asked), waits_for(cleo, asked)) == (False, True)
    assert Notice.objects.filter(approval_id=asked).exists()
    assert "Stage 2 of 2" in text_of(cleo.client().get("/approvals/"))
    page = text_of(read(cleo, asked))
    assert page.index("MiaApproved") < page.index("Matches the order") < page.index("cfo Next")
    answer(cleo, asked, "approve")
    assert desk.go_on().ok
    assert desk.paid == [["ana@acme.example", 12_000]]
    page = text_of(owner().client().get(f"/runs/{desk.run_id}/"))
    for expected in ("Approved by Mia, then Cleo", "DE89 … 3000", "€12,000.00"):
        assert expected in page
    votes = get(cleo, f"/api/v1/approvals/{asked}").json()["votes"]
    assert [(vote["approver"], vote["stages"]) for vote in votes] == [("mia", [1]), ("cleo", [2])]


def test_whoever_edits_out_of_turn_is_asked_again_at_their_own(desk, mia, cleo):
    [asked] = desk.ask("pay", task="invoice")
    answer(mia, asked, "approve")
    again = edit(desk, cleo, asked, amount=11_000)
    assert (waits_for(mia, again), waits_for(cleo, again)) == (True, False)
    assert "Your vote is counted" not in text_of(read(cleo, again))
    answer(mia, again, "approve")
    assert waits_for(cleo, again)


def test_the_page_says_when_one_vote_counts_for_two_roles(desk):
    both = approver("bo", "manager", "controller")
    [asked] = desk.ask("pay", task="checked")
    assert "Your one vote counts for 2 roles" in text_of(read(both, asked))
    assert "Bo's one vote counts for 2 roles" in text_of(answer(both, asked, "approve"))


def test_a_request_that_too_few_could_answer_is_flagged_to_administrators(desk, settings):
    both, admin = approver("bo", "manager", "cfo"), owner()
    make_person("no-grant", roles=["cfo"])
    add_principal("acme", "requester", roles=["cfo"], allow=["approve"])
    [asked] = desk.ask("pay", task="invoice", by="requester")
    problem = "It needs 1 more person with the role cfo who may approve this task."
    for path in ("/", "/approvals/?show=open", f"/approvals/{asked}/"):
        assert problem in text_of(admin.client().get(path))
    assert "Not enough people" in admin.client().get("/approvals/").text
    assert "Not enough people" not in both.client().get("/approvals/").text
    listed = get(admin, "/api/v1/approvals/understaffed").json()["items"]
    assert listed == [{"approval_id": asked, "problem": problem}]

    approver("mia", "manager")
    assert problem not in text_of(admin.client().get("/"))
    # The only CFO now counts as the manager.
    answer(both, asked, "approve")
    assert problem in text_of(admin.client().get("/"))


def test_administrators_are_mailed_about_it(desk, mia, settings, monkeypatch):
    owner()
    [asked] = desk.ask("pay", task="invoice")
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
    settings.EMAIL_IS_SET_UP = True
    settings.EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    row = Request.objects.get(pk=asked)
    request, env = row.stored().request, row.run.stored().record.envelope
    config = LinkingConfig(link_base="http://testserver")
    async_to_sync(mail_approvers)(request, env, config, Recipients())
    assert [(each.to, each.subject.partition(":")[0]) for each in mail.outbox] == [
        (["mia@example.com"], "Approval needed"),
        (["olivia@example.com"], "Not enough people can answer"),
    ]


def test_an_edit_of_the_payee_is_seen_by_the_next_approver_and_stays_on_record(desk, mia, cleo):
    admin, [asked] = owner(), desk.ask("pay", task="invoice")
    again = edit(desk, mia, asked, payee="amy@acme.example", iban=OTHER_IBAN)
    page = text_of(read(cleo, again))
    for expected in ("Edited by Mia", "ana@acme.example", "amy@acme.example", "New details"):
        assert expected in page
    answer(cleo, again, "approve")
    assert desk.go_on().ok

    page = text_of(read(cleo, asked))
    assert "DE89 … 3000 GB82 … 5432" in page.replace("3000GB", "3000 GB")
    # The two payees have one masked form, and only the amount is the same.
    assert page.count("Unchanged") == 1
    entry = Entry.objects.get(target=asked)
    details = json.loads(entry.details)
    assert (details["before"]["iban"], details["after"]["iban"]) == ("DE89 … 3000", "GB82 … 5432")
    assert details["changed"] == ["iban", "payee"]
    sides = details["fingerprints"]
    assert len({each["fingerprint"] for each in sides["before"] + sides["after"]}) == 4

    def found(text):
        return [each["target"] for each in get(admin, "/api/v1/audit", q=text).json()["items"]]

    assert found("de89370400440532013000") == found(sides["before"][0]["fingerprint"]) == [asked]
    assert found("amy@acme.example") == [again, asked]
    assert "€12,000.00" in text_of(admin.client().get("/audit/", {"q": IBAN}))
    kept = [Entry.objects.values_list("details"), Request.objects.values_list("payload")]
    kept = str([*map(list, kept), list(EventBatch.objects.values_list("payload"))])
    assert not any(value in kept for value in ("0532", "7654", "ana@", "amy@"))


def test_the_reference_of_a_payment_that_went_through_is_kept(desk, mia, cleo):
    admin, [asked] = owner(), desk.ask("lost", task="invoice")
    answer(mia, asked, "approve")
    answer(cleo, asked, "approve")
    unknown = desk.go_on().approval.approval_id
    assert "Run it again" in text_of(read(mia, unknown))
    # Having asked for it to be run again, she can still say that it went through.
    assert "It went through" in text_of(answer(mia, unknown, "retry"))
    answer(mia, unknown, "happened", result="SEPA-00417")
    assert desk.go_on().ok
    assert len(desk.paid) == 1
    for path in (f"/runs/{desk.run_id}/", f"/approvals/{unknown}/", "/audit/"):
        assert "SEPA-00417" in admin.client().get(path).text
    [row] = side_effects(admin)
    assert (row["outcome"], row["reference"]) == ("done", "SEPA-00417")
    assert [each["decision"] for each in row["outcome_answers"]] == ["retry", "happened"]


def test_the_export_has_each_side_effect_with_its_approvers(desk, mia, cleo):
    auditor = make_person("aud", allow=["audit"])
    desk.ask("small", task="invoice")
    [asked] = desk.ask("pay", task="invoice")
    again = edit(desk, mia, asked, iban=OTHER_IBAN)
    answer(cleo, again, "approve", reason="=fine")
    desk.go_on()
    by_amount = {row["amount"]: row for row in side_effects(auditor)}
    small, big = by_amount["€40.00"], by_amount["€12,000.00"]
    assert (small["approvals"], small["requester"], small["outcome"]) == ([], "theo", "done")
    assert big["arguments"] == {"iban": "GB82 … 5432", "payee": "a…@acme.example", "amount": 12_000}
    chain = [(a["stage"], a["role"], a["approvers"][0]["approver"]) for a in big["approvals"]]
    assert chain == [(1, "manager", "mia"), (2, "cfo", "cleo")]
    assert (big["rules"], big["edits"][0]["changed"]) == (["tools[pay].approval"], ["iban"])
    assert side_effects(auditor, q=OTHER_IBAN) == [big]
    assert side_effects(auditor, until="1999-01-01") == side_effects(outsider()) == []
    rows = list(csv.DictReader(io.StringIO(exported(auditor, "/audit/side-effects.csv", q="cleo"))))
    assert len(rows) == 1
    assert "stage 2, cfo: cleo (approve" in rows[0]["approvals"]
    assert get(mia, "/api/v1/audit/side-effects").status_code == 403


def test_the_export_names_the_stages_that_an_edit_left(desk, mia):
    [asked] = desk.ask("pay", task="invoice")
    data = {"decision": "edit", "reviewed": json.dumps(ASKED | {"amount": 900})}
    mia.client().post(f"/approvals/{asked}/edit/", data)
    assert desk.go_on().ok
    [row] = side_effects(owner())
    assert [each["role"] for each in row["approvals"]] == ["manager"]
