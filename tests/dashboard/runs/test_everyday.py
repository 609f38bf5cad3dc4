"""Filters, names and the queue of escalations, as the people who use them every day meet them."""

from datetime import UTC, datetime

import pytest
from django.urls import reverse

from dashboard.governance.models import SpendLimit
from dashboard.runs.models import Run
from tests.support.people import make_person, owner, teammate
from tests.support.shopfloor import Api, order


def listed(client, **query):
    return [row["id"] for row in client.get("/runs/", query).context["rows"]]


@pytest.mark.parametrize("typed", ["theo", "Theo Teammate", "theo teammate "])
def test_runs_are_filtered_by_the_name_that_the_list_shows(shop, typed):
    his, _ = (shop.start(person, "chat", "Hi") for person in (teammate(), owner()))
    assert listed(owner().client(), principal=typed) == [his]
    assert [run["run_id"] for run in Api(owner()).get("runs", principal=typed).json()["items"]] == [
        his
    ]


def test_from_and_to_are_whole_days_of_the_readers(shop):
    olivia, runs = owner(), []
    client = olivia.client()
    for day, hour in ((1, 14), (1, 15), (2, 14), (2, 15)):
        runs.append(shop.start(olivia, "chat", "Hi"))
        Run.objects.filter(pk=runs[-1]).update(created_at=datetime(2026, 3, day, hour, tzinfo=UTC))
    span = {"from": "2026-03-02", "to": "2026-03-02"}
    assert listed(client, **span) == [runs[3], runs[2]]
    client.cookies["zone"] = "Asia%2FTokyo"
    assert listed(client, **span) == [runs[2], runs[1]]
    for wrong in ({"from": "soon"}, {"to": "9999-12-31"}, {"from": "0001-01-01"}):
        assert client.get("/runs/", wrong).status_code == 400


def test_the_cause_menu_has_whatever_has_stopped_a_run_here(shop):
    for cause, tenant in (("office_closed", "acme"), ("theirs", "globex")):
        Run.objects.filter(pk=shop.start(owner(), "chat", "Hi")).update(cause=cause, tenant=tenant)
    menus = {menu.name: menu for menu in owner().client().get("/runs/").context["menus"]}
    assert {"office_closed", "tool_not_offered"} <= menus["cause"].options.keys()
    assert "theirs" not in menus["cause"].options


def test_pages_show_names_and_not_ids(shop):
    SpendLimit.objects.create(tenant=owner().row.tenant, scope="each", max_tokens=10**6)
    shop.runtime.store.forget_controls()
    client, waiting = owner().client(), shop.run(teammate(), "refund", order(500))
    client.post(reverse("approval", args=[waiting.approval.approval_id]), {"decision": "reject"})
    shop.advance(waiting.run_id)
    page = client.get(f"/runs/{waiting.run_id}/")
    assert "and then Olivia Owner rejected" in page.context["story"].sentence
    assert "Rejected by Olivia Owner" in page.context["rows"]
    for name in ("spend", "admin:runs_run_changelist", "admin:approvals_request_changelist"):
        text = client.get(reverse(name)).text
        assert "Theo Teammate" in text, name
        assert "theo<" not in text, name


def test_an_answer_reads_normally_on_its_runs_page(shop):
    said = "Merci\u00a0! می\u200cخواهم 👩\u200d💻"
    run_id, client = shop.run(owner(), "chat", said).run_id, owner().client()
    for page in (client.get(f"/runs/{run_id}/"), client.get("/runs/")):
        assert said in page.text
        assert "U+" not in page.text


def test_an_approver_without_view_sees_and_closes_the_escalations_of_their_tasks(shop):
    first, second = (shop.run(teammate(), "chat", "My lawyer calls").run_id for _ in range(2))
    ordinary = shop.run(teammate(), "chat", "Hi").run_id
    assert (
        not make_person("cleo", allow=["approve:refund"])
        .client()
        .get("/escalations/")
        .context["entries"]
    )

    fiona = make_person("fiona", allow=["approve:ch*"], display_name="Fiona Finch")
    client, api = fiona.client(), Api(fiona)
    queue = client.get("/escalations/").text
    assert queue.count("Close with this note") == 2
    assert f'href="/runs/{first}/"' not in queue
    assert len(api.get("runs", escalation="open").json()["items"]) == 2
    assert listed(client) == []
    assert api.post(f"runs/{ordinary}/close", {"note": "Done"}).status_code == 404
    assert api.post(f"runs/{first}/close", {"note": "Called"}).status_code == 200

    def close(run_id):
        note = {"note": "Wrote to them", "from_queue": 1}
        return client.post(f"/runs/{run_id}/close/", note, follow=True).text

    assert "The escalation is closed" in close(second)
    assert "Fiona Finch has already closed this escalation. You had written: Wrote" in close(first)
