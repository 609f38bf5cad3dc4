"""Questions and timers in the inbox, on the run's page and in the API."""

import pytest

from dashboard.approvals.waiting import WaitingCounts, count_waiting
from dashboard.audit.models import Entry
from harnessweaver import FakeClock
from harnessweaver.engine import Runtime
from harnessweaver.spec import spec_from_mapping
from tests.dashboard.approvals.conftest import Desk
from tests.dashboard.approvals.test_answering import answer, read, status, text_of
from tests.support.desk import handled_by
from tests.support.people import TENANT, outsider, owner, teammate
from tests.support.shopfloor import Api, Shop
from tests.support.tables import tables_holding


async def follow_up(s, role):
    order = await s.ask("Which <b>order</b>?", answer=int, role=role)
    await s.sleep("2d")
    return order


@pytest.fixture
def desk(store, serve_apps):
    spec = spec_from_mapping({"tasks": handled_by(follow_up)})
    runtime = Runtime(spec, clock=FakeClock(), store=store)
    serve_apps([runtime])
    return Desk(runtime)


def post(person, asked, result):
    body = {"decision": "answer", "result": result}
    path = f"/api/v1/approvals/{asked}"
    return person.client().post(path, body, "application/json", headers=person.bearer())


def inbox_sizes(*people):
    sizes = [count_waiting(person.actor) for person in people]
    assert sizes == [WaitingCounts(TENANT).count_for(person.actor) for person in people]
    return sizes


def test_the_starter_alone_answers_and_needs_no_grant(desk):
    theo, olivia = teammate(), owner()
    [asked] = desk.ask(None)
    assert inbox_sizes(theo, olivia) == [1, 0]
    assert [post(who, asked, 7).status_code for who in (olivia, outsider())] == [403, 404]
    assert (post(theo, asked, "seven").status_code, status(asked)) == (422, "pending")
    assert post(theo, asked, 7).json()["answer_schema"] == {"type": "integer"}
    assert post(theo, asked, 8).status_code == 409
    assert "You answered" not in text_of(read(olivia, asked))


def test_a_question_for_a_role_goes_to_that_role(desk, fiona):
    theo = teammate()
    [asked] = desk.ask("finance")
    assert inbox_sizes(theo, fiona) == [0, 1]
    assert [post(who, asked, 7).status_code for who in (theo, fiona)] == [403, 200]


@pytest.mark.parametrize(
    ("back", "followed"), [("/runs/", True), ("//elsewhere.example/", False), ("inbox", False)]
)
def test_the_form_keeps_an_invalid_answer_and_then_leads_back(desk, back, followed):
    theo = teammate()
    [asked] = desk.ask(None)
    assert "Which &lt;b&gt;order" in read(theo, asked).text
    refused = answer(theo, asked, "answer", next=back, **{asked: "seven"})
    assert (refused.status_code, 'value="seven"' in refused.text) == (422, True)
    saved = answer(theo, asked, "answer", next=back, **{asked: "7"})
    assert saved.redirect_chain[0][0] == (back if followed else f"/approvals/{asked}/")
    assert "Answered by Theo Teammate" in text_of(read(theo, asked))


def test_a_sleep_shows_on_its_run_and_in_no_inbox(desk):
    theo, olivia = teammate(), owner()
    [asked] = desk.ask(None)
    post(theo, asked, 7)
    timer = desk.go_on().approval.approval_id
    page = text_of(theo.client().get(f"/runs/{desk.run_id}/"))
    assert "It wakes on 07 Jan 2026, 09:00 UTC" in page
    assert "Awaiting approval" not in page
    assert inbox_sizes(theo, olivia) == [0, 0]
    listed = olivia.client().get("/api/v1/approvals", headers=olivia.bearer()).json()["items"]
    assert [item["kind"] for item in listed] == ["question"]
    assert post(olivia, timer, 1).status_code == 404
    desk.wait("2d")
    assert desk.go_on().output == 7
    assert "Woke when its time came" in text_of(theo.client().get(f"/runs/{desk.run_id}/"))
    assert not Entry.objects.filter(action="approval.expired").exists()


def test_a_parent_and_the_overview_say_what_the_child_waits_for(store, serve_apps):
    async def parent(s, role):
        return (await s.run("refund", role)).output

    def shown():
        client = theo.client()
        pages = ("/", "/runs/", f"/runs/{waiting.run_id}/")
        return " ".join(text_of(client.get(page)) for page in pages)

    tasks = handled_by(follow_up) | {"parent": handled_by(parent)["refund"]}
    serve_apps([runtime := Runtime(spec_from_mapping({"tasks": tasks}), store=store)])
    shop, theo = Shop(runtime), teammate()
    waiting = shop.run(theo, "parent", None)
    assert "Awaiting an answer" in shown()
    assert "Awaiting approval" not in shown()
    post(theo, waiting.approval.approval_id, 7)
    shop.advance(waiting.approval.run_id)
    shop.advance(waiting.run_id)
    assert "Awaiting" not in shown()
    assert [run["summary"] for run in Api(theo).get("runs").json()["items"]] == ["Sleeping."] * 2


def test_a_sleeping_run_s_tables_hold_no_answer_that_the_guards_redacted(store, serve_apps):
    async def handler(s, text):
        await s.ask("Where to?")
        await s.sleep("30d")

    guards = {"input": [{"id": "pii", "use": "pii.regex"}]}
    spec = spec_from_mapping({"tasks": handled_by(handler), "guardrails": guards})
    serve_apps([runtime := Runtime(spec, store=store)])
    shop, theo = Shop(runtime), teammate()
    asked = shop.run(theo, "refund", None).approval
    post(theo, asked.approval_id, "ann@example.com")
    assert shop.advance(asked.run_id).approval.kind == "timer"
    assert tables_holding("ann@example.com") == set()
    assert "[EMAIL]" in read(theo, asked.approval_id).text
