"""The harness that a project's own views get."""

import asyncio
import inspect
from contextlib import suppress

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.http import HttpRequest
from django.urls import include, path

from dashboard.audit.models import Entry
from dashboard.core.database import in_database
from dashboard.harness import RequestHarness, harness_for, serving
from dashboard.runs.models import Run
from harnessweaver.errors import NotFound, PolicyDenied, ValidationFailed
from harnessweaver.support.references import import_reference
from tests.support.paydesk import PayDesk
from tests.support.people import PASSWORD, make_person, outsider, owner, teammate
from tests.support.server import REPO, Site
from tests.support.shopfloor import SPEC, order

EXAMPLE = REPO / "examples/own_views"
ANSWER = "A refund takes five working days."


@pytest.fixture
def shop(store):
    with serving(SPEC):
        yield


async def harness_of(make):
    request = HttpRequest()
    request.actor = await in_database(lambda: make().actor)
    return harness_for(request)


def approver():
    return make_person("abe", roles=["finance"], allow=["approve"])


def test_a_view_that_admits_anyone_is_told_what_it_lacks():
    with pytest.raises(ImproperlyConfigured, match="@signed_in"):
        harness_for(HttpRequest())


def test_no_method_lets_its_caller_name_someone_else():
    methods = [method for name, method in vars(RequestHarness).items() if name[0] != "_"]
    parameters = {name for method in methods for name in inspect.signature(method).parameters}
    assert "task" in parameters
    assert not parameters & {"principal", "tenant", "approver", "kwargs"}


async def test_runs_and_sessions_belong_to_the_visitor(shop):
    harness = await harness_of(teammate)
    result = await harness.run("chat", "Hi", idempotency_key="once")
    assert result.ok
    assert await harness.submit("chat", "Hi", idempotency_key="once") == result.run_id
    assert [event async for event in harness.stream(result.run_id)][-1].status == "completed"
    async with harness.session("refund") as session:
        assert await session.tool("pay", usd=5) == {"paid": 5}
    verdict = await harness.authorize("pay", {"usd": 500}, task="refund")
    assert verdict.decision == "require_approval"
    whose = await in_database(list, Run.objects.values_list("tenant", "principal"))
    assert whose == [("acme", "theo")] * 2


async def test_starting_anything_takes_a_grant(shop):
    harness = await harness_of(approver)
    for attempt in (harness.run, harness.submit):
        with pytest.raises(PolicyDenied):
            await attempt("chat", "Hi")
    with pytest.raises(PolicyDenied):
        harness.session("chat")
    with pytest.raises(PolicyDenied):
        await harness.authorize("pay", {"usd": 1}, task="refund")
    assert not await in_database(Run.objects.exists)


@pytest.mark.parametrize(("stranger", "refusal"), [(teammate, PolicyDenied), (outsider, NotFound)])
async def test_a_run_that_one_may_not_see_is_out_of_reach(shop, stranger, refusal):
    own, harness = await harness_of(owner), await harness_of(stranger)
    waiting = await own.run("refund", order(500))
    for method in (harness.result, harness.cancel, harness.retry):
        with pytest.raises(NotFound):
            await method(waiting.run_id)
    with pytest.raises(NotFound):
        await anext(harness.stream(waiting.run_id))
    with pytest.raises(refusal):
        await harness.approve(waiting.approval.approval_id)
    assert [event async for event in own.stream(waiting.run_id)][-1].status == "awaiting_approval"
    assert (await own.cancel(waiting.run_id)).status == "cancelled"


async def test_answers_follow_the_rules_of_the_inbox(shop):
    own, other = await harness_of(owner), await harness_of(approver)
    waiting = await own.run("refund", order(500))
    approval_id = waiting.approval.approval_id
    with pytest.raises(PolicyDenied):
        await own.approve(approval_id)
    with pytest.raises(ValidationFailed, match="one of approve, reject"):
        await other.approve(approval_id, "yes")
    assert await other.approve(approval_id, "edit", edited_args={"usd": 50}) == "edited"
    assert (await own.result(waiting.run_id)).ok
    assert (await in_database(Entry.objects.get, action="approval.answered")).actor == "abe"


async def test_a_failed_run_is_retried(shop):
    harness = await harness_of(teammate)
    failed = await harness.run("chat", "An outage")
    assert (failed.status, (await harness.retry(failed.run_id)).status) == ("failed", "completed")


async def test_a_run_goes_on_when_its_visitor_leaves(store, tmp_path, monkeypatch):
    desk = PayDesk(tmp_path)
    monkeypatch.setenv("PAYDESK", str(desk.folder))
    with serving(desk.spec):
        harness = await harness_of(teammate)
        view = asyncio.create_task(harness.run("slow", "A1"))
        while not desk.at_gate and not view.done():
            await asyncio.sleep(0.01)
        view.cancel()
        with suppress(asyncio.CancelledError):
            await view
        desk.open_gate()
        # Unlike `result`, a stream advances nothing.
        run = await in_database(Run.objects.get)
        assert [event async for event in harness.stream(run.pk)][-1].status == "completed"
    assert desk.payments == ["A1"]


def test_the_examples_page(transactional_db, client, settings):
    class Urls:
        urlpatterns = [
            path("ask/", import_reference("helpdesk.views:ask", EXAMPLE), name="ask"),
            path("", include("dashboard.urls")),
        ]

    [templates] = settings.TEMPLATES
    folders = [*templates["DIRS"], EXAMPLE / "helpdesk/templates"]
    settings.TEMPLATES, settings.ROOT_URLCONF = [{**templates, "DIRS": folders}], Urls
    assert client.get("/ask/").url == "/sign-in/?next=%2Fask%2F"
    call_command("principal", "add", "acme", "ana", "--allow", "run", "--generate-password")
    client.force_login(User.objects.get(username="ana"))
    with serving(EXAMPLE / "harness.yaml"):
        assert ANSWER in client.post("/ask/", {"question": "When?"}).text
        assert approver().client().post("/ask/", {"question": "When?"}).status_code == 403


def test_the_example_under_a_real_server_and_worker(tmp_path, site_database):
    for part in ("mysite", "helpdesk", "harness.yaml"):
        (tmp_path / part).symlink_to(EXAMPLE / part)
    # Like the installed script, Python then leaves the current folder off its path.
    env = {"DJANGO_SETTINGS_MODULE": "mysite.settings", "PYTHONSAFEPATH": "1"}
    with Site(tmp_path, site_database, **env) as site:
        site.run("migrate")
        add = ("principal", "add", "acme", "ana", "--allow", "run:ask", "--password-stdin")
        site.run(*add, input=PASSWORD)
        if site_database:
            site.worker()
        server = site.serve()
        api = server.api(site.run("token", "create", "acme", "ana").stdout.strip())
        assert api.post("helpdesk/ask", json={"text": "When?"}).json()["output"] == ANSWER
        assert server.api("wrong").post("helpdesk/ask", json={"text": "When?"}).status_code == 401

        def submit(page, **form):
            api.get(f"{server.url}{page}")
            form["csrfmiddlewaretoken"] = api.cookies["csrftoken"]
            return api.post(f"{server.url}{page}", data=form)

        submit("/sign-in/", username="ana", password=PASSWORD)
        page = submit("/ask/", question="When?").text
        assert ANSWER in page
        assert 'href="/ask/"' in page


@pytest.mark.parametrize(
    ("option", "env"),
    [((), {"DJANGO_SETTINGS_MODULE": "mysite.settings"}), (("--settings=mysite.settings",), {})],
)
def test_a_settings_module_that_is_missing_is_named(tmp_path, option, env):
    done = Site(tmp_path, **env).run("migrate", *option, check=False)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: DJANGO_SETTINGS_MODULE is mysite.settings")
