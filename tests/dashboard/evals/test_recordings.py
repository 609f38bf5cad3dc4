import pytest

from dashboard.audit.models import Entry
from harnessweaver.support.yamlfiles import parse_yaml
from tests.support.desk import handled_by
from tests.support.people import make_person, outsider, owner, teammate
from tests.support.recorded import rule
from tests.support.shopfloor import Api


def audited(action):
    return list(Entry.objects.filter(action=action).values_list("actor", "target"))


def test_an_unchanged_spec_replays_the_same_and_calls_nothing(desk):
    run_id, client = desk.pay(450), owner().client()

    assert f"/runs/{run_id}/replay/" in client.get(f"/runs/{run_id}/").text
    page = client.get(f"/runs/{run_id}/replay/").text

    assert "This run would stay the same" in page
    assert "first decision that differs" not in page
    assert (desk.paid, len(desk.model.requests)) == ([450], 1)


def test_the_first_decision_that_differs_is_marked(desk):
    run_id = desk.pay(20)
    desk.restart(policy={"rules": [rule("never", "true", "deny")]})

    compared = Api(owner()).get(f"runs/{run_id}/replay").json()

    assert (compared["verdict"], compared["replayed"]["status"]) == ("blocked", "blocked")
    assert compared["steps"][compared["first_difference"]] == {
        "original": "refund runs",
        "replayed": "policy.rules[never] blocks",
        "differs": True,
    }


def test_where_the_recording_has_no_answer_the_page_says_so(desk):
    async def pays_more(session, order):
        return await session.tool("refund", usd=order["usd"] + 1)

    run_id = desk.pay(20)
    desk.restart(tasks=handled_by(pays_more, tools=["refund"]))

    page = owner().client().get(f"/runs/{run_id}/replay/").text

    assert "The recording can't tell what would happen" in page
    assert "no result of refund with these arguments" in page


def test_a_run_that_was_not_recorded_names_the_setting(desk):
    desk.restart(state={"record": False})
    run_id, olivia = desk.pay(20), owner()
    client = olivia.client()

    assert "<code>state.record: true</code>" in client.get(f"/runs/{run_id}/replay/").text
    assert "Save as test case" not in client.get(f"/runs/{run_id}/").text
    assert "state.record" in client.get(f"/runs/{run_id}/test-case/", follow=True).text
    for route in ("replay", "test-case"):
        refused = Api(olivia).get(f"runs/{run_id}/{route}")
        assert refused.status_code == 409
        assert "state.record: true" in refused.json()["message"]


def test_a_new_answer_may_quote_the_recording_so_only_managers_read_it_audited(desk):
    async def quotes_the_tool(session, order):
        return f"The bank said: {await session.tool('refund', **order)}"

    run_id = desk.pay(20)
    desk.restart(tasks=handled_by(quotes_the_tool, tools=["refund"]))
    page = f"/runs/{run_id}/replay/"

    for_viewer = make_person("vera", allow=["view"]).client().get(page).text
    assert "The bank said" not in for_viewer
    assert "Only those who manage this task" in for_viewer
    assert audited("run.replayed") == []

    assert "The bank said: paid" in owner().client().get(page).text
    assert audited("run.replayed") == [("olivia", run_id)]


def test_a_test_case_is_redacted_and_its_download_audited(desk):
    run_id, client = desk.pay(20, note="write to kim@example.com"), owner().client()
    assert f"/runs/{run_id}/test-case/" in client.get(f"/runs/{run_id}/").text

    download = client.get(f"/runs/{run_id}/test-case/")

    assert download["Content-Disposition"] == f'attachment; filename="{run_id}.yaml"'
    assert "kim@example.com" not in download.text
    [case] = parse_yaml(download.text, "case.yaml").value["cases"]
    assert (case["id"], case["input"]["usd"]) == (run_id, 20)
    assert audited("run.saved_as_case") == [("olivia", run_id)]
    assert Api(owner()).get(f"runs/{run_id}/test-case").text == download.text


@pytest.mark.parametrize(
    ("who", "statuses"),
    [
        (teammate, [200, 403]),
        (lambda: make_person("vera", allow=["view:refund", "manage:other"]), [200, 403]),
        (lambda: make_person("mia", allow=["view:refund", "manage:refund"]), [200, 200]),
        (lambda: make_person("max", allow=["manage"]), [404, 404]),
        (outsider, [404, 404]),
    ],
)
def test_replaying_takes_view_and_downloading_takes_manage_too(desk, who, statuses):
    run_id, person = desk.pay(20, by="theo"), who()
    api, client, routes = Api(person), person.client(), ("replay", "test-case")
    assert [api.get(f"runs/{run_id}/{route}").status_code for route in routes] == statuses
    assert [client.get(f"/runs/{run_id}/{route}/").status_code for route in routes] == statuses
