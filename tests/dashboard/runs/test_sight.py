"""What a reader with `view` learns of restricted context, and of runs that they may not view."""

import re

import pytest
from asgiref.sync import async_to_sync
from django.urls import reverse

from dashboard.harness import RequestHarness
from dashboard.knowledge.models import Document
from dashboard.runs.models import Run
from dashboard.tenancy.erasure import erase
from harnessweaver.testing import reply
from tests.support.desk import Desk
from tests.support.people import make_person, superuser
from tests.support.shopfloor import Api, Shop

SECRET = "zzsalaries"
CITED = {"id": "pay", "content": f"pay is {SECRET}", "acl": {"roles": ["finance"]}}


async def answer(s, question):
    (item,) = await s.context(question).fetch("pay")
    await s.generate(messages=[{"role": "user", "content": item.content}], stream=True)
    return item.content


async def ask_child(s, question):
    return (await s.run("answer", question)).output


async def tell_child(s, question):
    return (await s.run("echo", await answer(s, question))).output


async def repeat_last_turn(s, question):
    history = await s.history()
    return history[-1].content if history else await answer(s, question)


async def echo(s, text):
    return text


async def pay(s, question):
    return await s.tool("refund", usd=500, note=await answer(s, question))


async def pay_in_child(s, question):
    return (await s.run("pay", question)).output


@pytest.fixture
def desk(store, serve_apps):
    handlers = (answer, ask_child, tell_child, repeat_last_turn, echo, pay, pay_in_child)
    built = Desk(
        reply(text=SECRET, chunks=[SECRET]),
        store=store,
        tasks={
            each.__name__: {"runner": {"use": "session", "handler": each}, "tools": ["refund"]}
            for each in handlers
        },
        context={
            "inline": {"use": "memory", "documents": [CITED], "label": "trusted"},
            "library": {"use": "django.documents"},
        },
        observability={"capture_content": True},
        state={"record": True},
    )
    serve_apps([built.runtime])
    return Shop(built.runtime)


@pytest.fixture
def fiona(store):
    return make_person("fiona", roles=["finance"], allow=["run"])


def all_that_is_shown(person):
    """Every page and route on which any run or request appears, as one text."""
    client, api = person.client(), Api(person)
    pages = ["/", "/runs/", "/runs/export.csv", "/escalations/", "/api/v1/runs"]
    pages += ["/approvals/?show=open", "/approvals/?show=history", "/api/v1/approvals"]
    for run in Run.objects.all():
        parts = ("", "steps/", "download/", "replay/")
        pages += [f"/runs/{run.pk}/{part}" for part in parts]
        pages += [f"/api/v1/runs/{run.pk}{part}" for part in ("", "/events", "/test-case")]
        pages.append(f"/tasks/desk/echo/?again={run.pk}")
        for request in run.requests.all():
            pages += [f"/approvals/{request.pk}/", f"/api/v1/approvals/{request.pk}"]
            pages.append(f"/approvals/several/?id={request.pk}&decision=approve")
    texts = []
    for address in pages:
        page = client.get(address, headers=api.headers if "/api/" in address else None)
        assert page.status_code < 500, address
        texts.append(read_stream(page) if page.streaming else page.text)
        if address.count("/") == 3:
            steps = re.findall(r'id="step-(\d+)"', texts[-1])
            texts += [client.get(f"{address}steps/{first}/").text for first in steps]
    return "\n".join(texts)


@async_to_sync
async def read_stream(response):
    return "".join([chunk.decode() async for chunk in response.streaming_content])


@pytest.mark.parametrize("task", ["ask_child", "tell_child", "pay_in_child"])
def test_a_run_that_read_restricted_context_shows_it_only_to_those_who_may_read_it(
    desk, fiona, task
):
    run_id = desk.run(fiona, task, "inline").run_id
    viewer = make_person("vic", allow=["run", "view", "manage", "approve"])
    shown = all_that_is_shown(viewer)
    assert SECRET not in shown
    assert "The content is withheld" in shown
    assert (
        SECRET
        not in async_to_sync(RequestHarness(viewer.actor, None).result)(run_id).model_dump_json()
    )
    assert superuser().client().get(f"/api/v1/runs/{run_id}").json()["withheld"]

    for person in (fiona, make_person("fred", roles=["finance"], allow=["view"])):
        assert SECRET in Api(person).get(f"runs/{run_id}").text


def test_a_document_hides_the_runs_that_read_it_while_it_is_restricted_or_once_it_was(desk, fiona):
    def is_withheld(run_id):
        return api.get(f"runs/{run_id}").json()["withheld"]

    api = Api(make_person("vic", allow=["view"]))
    document = Document.objects.create(tenant="acme", slug="pay", title="Pay", body=f"pay {SECRET}")
    while_open = desk.run(fiona, "answer", "library").run_id
    assert not is_withheld(while_open)
    document.roles = ["finance"]
    document.save()
    while_restricted = desk.run(fiona, "answer", "library").run_id
    assert is_withheld(while_open)
    document.delete()
    assert is_withheld(while_restricted)


def test_a_newcomer_with_an_erased_persons_id_does_not_inherit_what_they_could_read(desk, fiona):
    leaver = make_person("lee", allow=["view"])
    document = Document.objects.create(
        tenant="acme", slug="pay", title="Pay", body=f"pay {SECRET}", principals=["fiona", "lee"]
    )
    path = f"runs/{desk.run(fiona, 'answer', 'library').run_id}"
    document.delete()
    assert SECRET in Api(leaver).get(path).text
    erase(superuser().actor, leaver.row.pk)
    assert SECRET not in Api(make_person("lee", allow=["view"])).get(path).text


def test_someone_whose_answer_is_asked_for_sees_what_they_approve(desk, fiona):
    Document.objects.create(
        tenant="acme", slug="pay", title="Pay", body=f"pay {SECRET}", principals=["fiona"]
    )
    waiting = desk.run(fiona, "pay", "library")
    approver = make_person("abe", roles=["finance"], allow=["view", "approve"]).client()
    page = approver.get(reverse("approval", args=[waiting.approval.approval_id]))
    assert (page.context["item"].arguments["note"], page.context["input"]) == (
        f"pay {SECRET}",
        "library",
    )
    assert SECRET not in approver.get(reverse("run", args=[waiting.run_id])).text


@pytest.mark.parametrize(("viewed", "hidden"), [("pay_in_child", "pay"), ("pay", "pay_in_child")])
def test_a_run_does_not_name_a_relative_that_its_reader_may_not_view(desk, fiona, viewed, hidden):
    desk.run(fiona, "pay_in_child", "inline")
    viewer = make_person("vic", roles=["finance"], allow=[f"view:{viewed}"])
    shown = all_that_is_shown(viewer)
    assert Run.objects.get(task=viewed).pk in shown
    assert Run.objects.get(task=hidden).pk not in shown
    assert not re.search(rf'"task": ?"{hidden}"|<bdi>{hidden}</bdi>', shown)


@pytest.mark.parametrize("task", ["ask_child", "tell_child", "repeat_last_turn"])
def test_a_document_that_is_restricted_later_hides_every_run_that_may_quote_it(desk, fiona, task):
    viewer = make_person("vic", allow=["view"])
    document = Document.objects.create(tenant="acme", slug="pay", title="Pay", body=f"pay {SECRET}")
    for _ in range(2):
        assert SECRET in desk.run(fiona, task, "library", thread="a").output
    assert SECRET in all_that_is_shown(viewer)
    document.roles = ["finance"]
    document.save()
    assert SECRET not in all_that_is_shown(viewer)


def test_a_thread_passes_on_no_erased_persons_id_to_its_later_turns(desk, fiona):
    leaver = make_person("lee", allow=["view"])
    document = Document.objects.create(
        tenant="acme", slug="pay", title="Pay", body=f"pay {SECRET}", principals=["fiona", "lee"]
    )
    desk.run(fiona, "repeat_last_turn", "library", thread="a")
    document.delete()
    erase(superuser().actor, leaver.row.pk)
    later = desk.run(fiona, "repeat_last_turn", "library", thread="a")
    assert SECRET not in Api(make_person("lee", allow=["view"])).get(f"runs/{later.run_id}").text
