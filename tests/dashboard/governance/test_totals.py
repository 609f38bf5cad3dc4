from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.core.management import call_command
from django.utils import timezone

from dashboard.governance import profiles, totals
from dashboard.runs.models import Run, TotalShare
from dashboard.runs.retention import prune_runs
from dashboard.tenancy.erasure import erase
from harnessweaver import Principal
from tests.support.desk import cause
from tests.support.people import OTHER_TENANT, TENANT, make_person, owner
from tests.support.recorded import RecordingDesk, finish_trials, write_draft
from tests.support.shopfloor import Api
from tests.support.till import text_of
from tests.support.total_scenarios import DAILY, ONCE, Payables

IBAN = "DE89 3704 0044 0532 0130 00"
PAGE = "/manage/totals/"


@pytest.fixture
def open_desk(store, serve_apps):
    def open_desk(*totals, **options):
        desk = Payables(store, *totals, **options)
        desk.clock.set(timezone.now())
        serve_apps([desk.runtime])
        return desk

    return open_desk


def pay(desk, usd, vendor="Acme", tenant=TENANT, **arguments):
    return async_to_sync(desk.pay)(usd, vendor, tenant, **arguments)


def test_the_page_and_the_route_show_a_tenant_its_own_use(open_desk):
    desk, olivia = open_desk(DAILY), owner()
    pay(desk, 18_000), pay(desk, 400, "acme "), pay(desk, 0.5, "<i>Tiny"), pay(desk, 7, IBAN)
    pay(desk, 999, tenant=OTHER_TENANT)
    desk.outcomes = [ConnectionResetError()]
    pay(desk, 100)

    (total,) = Api(olivia).get("totals").json()["items"]
    assert (total["tools"], total["per"], total["max"]) == (["refund"], "1d", "20000")
    assert [(use["label"], use["used"], use["unconfirmed"]) for use in total["uses"]] == [
        ("Acme", "18500", "100"),
        ("DE89 … 3000", "7", "0"),
        ("<i>Tiny", "0.5", "0"),
    ]
    page = olivia.client().get(PAGE)
    assert "At most $20,000 for each vendor in 24 hours" in text_of(page)
    assert "$18,500 of $20,000" in text_of(page)
    assert "<i>" not in page.text
    found = text_of(olivia.client().get(PAGE, {"q": IBAN.lower()}))
    assert ("DE89 … 3000" in found, "$18,500" in found) == (True, False)
    assert "3704" not in str(list(TotalShare.objects.values("label")))


def test_the_fullest_are_chosen_by_amount_and_a_long_window_by_its_latest_calls(
    open_desk, monkeypatch
):
    desk, olivia = open_desk(DAILY), owner()
    for usd, vendor in [(5_000, "Old"), (900, "Acme"), (9, "Tiny"), (100, "Acme"), (20, "Small")]:
        pay(desk, usd, vendor)
        desk.wait(seconds=1)

    def listed(**query):
        (total,) = Api(olivia).get("totals", limit=2, **query).json()["items"]
        uses = {use["label"]: use["used"] for use in total["uses"]}
        return uses, total["values"], total["is_partial"]

    assert listed() == ({"Old": "5000", "Acme": "1000"}, 4, False)
    monkeypatch.setattr(totals, "MOST_RANKED", 2)
    assert listed() == ({"Acme": "1000", "Small": "20"}, 3, True)
    assert listed(q="old") == ({"Old": "5000"}, 1, False)
    assert "the values in the latest" in text_of(olivia.client().get(PAGE))


def test_the_approver_reads_the_totals_with_a_link_to_a_run_that_they_may_see(open_desk):
    desk = open_desk(DAILY, ONCE)
    paid, waiting = pay(desk, 9_200, invoice=7781), pay(desk, 9_200, invoice="7781 ")
    path = f"/approvals/{waiting.approval.approval_id}/"
    viewer = make_person("con", roles=["controller"], allow=["view", "approve"])
    page = viewer.client().get(path)
    assert "This makes $18,400 of $20,000 for Acme in 24 hours" in text_of(page)
    assert "Invoice 7781 was paid on" in text_of(page)
    assert f'href="/runs/{paid.run_id}/"' in page.text
    unsighted = make_person("blind", roles=["controller"], allow=["approve"])
    assert f"/runs/{paid.run_id}/" not in unsighted.client().get(path).text
    listed = Api(viewer).get(f"approvals/{waiting.approval.approval_id}").json()["totals"]
    assert [each["is_over"] for each in listed] == [False, True]


def test_a_tenant_s_profile_adds_a_total_for_that_tenant_alone(open_desk, store):
    desk, olivia = open_desk(), owner()
    text = "tools: {totals: [{id: cap, tools: [refund], sum: args.usd, per: day, max: 100}]}"
    draft = write_draft(olivia, text)
    profiles.publish(olivia.actor, "tenant", revision=draft.revision, version="1.0.0")
    store.forget_controls()
    assert [cause(pay(desk, 60)) for _ in range(2)] == [None, "total_exceeded"]
    assert pay(desk, 500, tenant=OTHER_TENANT).ok
    assert "$60 of $100" in text_of(olivia.client().get(PAGE))


def test_what_if_counts_a_new_total_across_the_runs_in_their_order(store, serve_apps):
    desk, olivia = RecordingDesk(store), owner()
    runs = [desk.pay(usd) for usd in (60, 30, 20, 10)]
    write_draft(
        olivia, "tools:\n  totals:\n  - {tools: [refund], sum: args.usd, per: 1h, max: 100}"
    )
    Api(olivia).post("profiles/tenant/what-if")
    finish_trials()
    found = {
        each["run_id"]: each for each in Api(olivia).get("profiles/tenant/what-if").json()["runs"]
    }
    assert [found[run]["verdict"] for run in runs] == ["same", "same", "blocked", "same"]
    assert found[runs[2]]["line"] == 3
    assert not TotalShare.objects.exists()


def test_a_share_outlives_its_run_for_as_long_as_it_counts(open_desk):
    desk = open_desk(DAILY, ONCE)
    desk.wait(days=-40)
    pay(desk, 5, invoice=7781)
    assert prune_runs(TENANT, timezone.now() - timedelta(days=30)) == 1
    assert [share.label for share in TotalShare.objects.all()] == ["7781"]
    desk.wait(days=40)
    assert pay(desk, 5, invoice=7781).status == "awaiting_approval"


def test_erasing_a_person_takes_their_name_and_makes_no_room(open_desk):
    desk, person = open_desk(DAILY | {"by": "principal.id"}), make_person("canary")
    run = async_to_sync(desk.run)
    options = {"principal": Principal(id="canary"), "tenant": TENANT}
    assert run([{"usd": 20_000}], **options).ok
    erase(owner().actor, person.row.pk)
    assert not Run.objects.exists()
    assert "canary" not in str(list(TotalShare.objects.values()))
    assert cause(run([{"usd": 1}], **options)) == "total_exceeded"


def test_a_restored_backup_has_the_totals_and_their_key(open_desk, tmp_path):
    pay(open_desk(DAILY), 20_000)
    call_command("backup", tmp_path / "backup.gz")
    call_command("flush", "--no-input")
    call_command("restore", tmp_path / "backup.gz")
    assert cause(pay(open_desk(DAILY), 1)) == "total_exceeded"
