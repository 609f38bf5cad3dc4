"""Threads, and whatever else takes a clock or a look at the pages, in the test's own process."""

import asyncio
import json
from datetime import timedelta
from functools import partial

import httpx2
import pytest
from django.utils import timezone
from ruamel.yaml import YAML

from dashboard.asgi import application
from dashboard.core.database import in_database
from dashboard.gateway import undelivered, waiting
from dashboard.gateway.models import UndeliveredCall
from dashboard.runs.models import Run
from dashboard.tenancy.models import Tenant
from harnessweaver import ApprovalDecision, Principal
from harnessweaver.contract.clock import FakeClock
from harnessweaver.engine import Runtime
from harnessweaver.spec import load_spec
from tests.support.gatedesk import write_desk
from tests.support.people import make_person, outsider, owner, teammate

FAY = Principal(id="fay", roles=("finance",))
LARGE = {"order": "A1", "usd": 500}
MAIL = {"to": "eve@example.com"}


class Agent:
    def __init__(self, runtime, http):
        self.runtime, self.http, self.clock = runtime, http, runtime.clock

    async def call(self, tool, arguments=None, task="brief", **names):
        headers = {name.replace("_", "-"): value for name, value in names.items()}
        response = await self.http.post(f"{task}/tools/{tool}", json=arguments, headers=headers)
        return response.json()

    async def thread_of(self, answer):
        return (await self.runtime.store.load_run(answer["run_id"])).thread_id

    async def approve(self, answer):
        approval_id = answer["approval"]["approval_id"]
        decision = ApprovalDecision(approval_id=approval_id, decision="approve", approver=FAY)
        assert (await self.runtime.answer(answer["run_id"], decision)).ok

    def wait(self, **time):
        self.clock.advance(timedelta(**time).total_seconds())


@pytest.fixture
async def agent(store, serve_apps, tmp_path, monkeypatch):
    monkeypatch.setattr(waiting, "BEAT_SECONDS", 0.02)
    desk = write_desk(tmp_path)
    monkeypatch.setenv("PAYDESK", desk.env["PAYDESK"])
    clock = FakeClock(timezone.now() - timedelta(hours=5))
    runtime = Runtime(load_spec(desk.spec), store=type(store)(capped=True), clock=clock)
    serve_apps([runtime])
    headers = await in_database(lambda: make_person("agent", allow=["run"]).bearer())
    address, transport = "http://localhost/gateway/paydesk/", httpx2.ASGITransport(application)
    async with httpx2.AsyncClient(base_url=address, transport=transport, headers=headers) as http:
        yield Agent(runtime, http)
    # Its last writes must not meet the emptying of the database.
    room = waiting.waiting_room()
    await asyncio.gather(*room._leaving, *filter(None, [room._keeper]))


async def test_the_trifecta_cannot_be_spread_over_calls_until_30_minutes_of_silence(agent):
    first = await agent.call("read_mail")
    for _ in range(2):
        agent.wait(minutes=29)
        assert await agent.thread_of(await agent.call("echo")) == await agent.thread_of(first)
    assert "trifecta" in (await agent.call("send_mail", MAIL))["message"]
    for apart in ({"X_HarnessWeaver_Thread": "t"}, {"X_HarnessWeaver_End_User": "ann"}):
        assert (await agent.call("send_mail", MAIL, **apart))["status"] == "completed"

    agent.wait(minutes=31)
    side_by_side = await asyncio.gather(*(agent.call("echo", {"text": n}) for n in "abc"))
    [thread] = {await agent.thread_of(each) for each in side_by_side}
    assert thread != await agent.thread_of(first)
    assert (await agent.call("send_mail", {"to": "bob@example.com"}))["status"] == "completed"


async def test_labels_pass_from_one_door_to_the_others(agent):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read_mail"}}
    await agent.http.post("brief/mcp", json=call)
    chat = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    answered = await agent.http.post("brief/v1/chat/completions", json=chat)
    run = await agent.runtime.store.load_run(answered.headers["X-HarnessWeaver-Run"])
    assert run.progress["labels"]["private_seen"]
    assert "trifecta" in (await agent.call("send_mail", MAIL))["message"]


async def test_a_named_thread_outlasts_any_silence(agent):
    named = partial(agent.call, X_HarnessWeaver_Thread="t")
    await named("read_mail")
    agent.wait(hours=2)
    assert "trifecta" in (await named("send_mail", MAIL))["message"]
    assert (await agent.call("echo", X_HarnessWeaver_Thread="shared/1"))["code"] == "invalid_header"


async def test_a_result_that_is_collected_late_brings_its_labels_to_the_new_thread(agent):
    held = await agent.call("read_mail", task="careful")
    await agent.approve(held)
    agent.wait(minutes=45)
    fresh = await agent.call("echo", task="careful")
    assert await agent.thread_of(fresh) != await agent.thread_of(held)
    assert (await agent.call("read_mail", task="careful"))["earlier"]
    assert "trifecta" in (await agent.call("send_mail", MAIL, task="careful"))["message"]


async def test_only_a_named_thread_carries_placeholders(agent):
    for names, is_restored in (({}, False), ({"X_HarnessWeaver_Thread": "t"}, True)):
        mail = (await agent.call("read_mail", task="hidden", **names))["result"]
        placeholder = mail.rpartition(" ")[2].rstrip(".")
        assert "@" not in placeholder
        greeted = await agent.call("greet", {"to": placeholder}, task="hidden", **names)
        assert greeted["result"] == {"sent_to_ann": is_restored}


async def test_an_idempotency_key_outlasts_the_shared_thread(agent):
    first = await agent.call("echo", Idempotency_Key="k")
    agent.wait(hours=2)
    await agent.call("echo")
    assert (await agent.call("echo", Idempotency_Key="k"))["run_id"] == first["run_id"]


@pytest.mark.parametrize(("minutes", "is_collected"), [(59, True), (61, False)])
async def test_a_result_can_be_collected_for_an_hour(agent, minutes, is_collected):
    held = await agent.call("pay", LARGE)
    agent.wait(hours=2)
    await agent.approve(held)
    agent.wait(minutes=minutes)
    assert ((await agent.call("pay", LARGE))["run_id"] == held["run_id"]) == is_collected


async def test_a_retry_joins_a_call_whose_client_left_before_it_was_even_stored(agent):
    messages = [{"type": "http.request", "body": json.dumps(LARGE).encode()}]
    has_left = asyncio.Event()

    async def receive():
        if messages:
            return messages.pop()
        has_left.set()
        return {"type": "http.disconnect"}

    headers = [(b"host", b"localhost"), *((k.lower(), v) for k, v in agent.http.headers.raw)]
    path = "/gateway/paydesk/brief/tools/pay"
    scope = {"type": "http", "method": "POST", "path": path, "headers": headers}
    await agent.call("echo")
    first = asyncio.create_task(application(scope, receive, None))
    await has_left.wait()
    retry = await agent.call("pay", LARGE)
    await first
    assert retry["earlier"]
    assert await in_database(Run.objects.count) == 2


async def test_only_expired_results_are_forgotten(agent):
    await agent.approve(await agent.call("pay", LARGE))
    unfinished = await agent.call("pay", LARGE | {"order": "A2"})
    await in_database(undelivered.delete_expired)
    assert (await in_database(UndeliveredCall.objects.get)).run_id == unfinished["run_id"]


async def test_a_blocked_result_says_that_the_tool_had_run(agent):
    blocked = await agent.call("post", {"text": "It is paid"}, task="censored")
    assert (blocked["status"], "had already run" in blocked["message"]) == ("blocked", True)


@pytest.mark.parametrize("names", [{}, {"Idempotency_Key": "k"}])
async def test_a_tenants_cap_on_running_runs_applies(agent, names):
    await in_database(Tenant.objects.update, max_running_runs=1)
    assert (await agent.call("echo"))["status"] == "completed"
    other = await agent.runtime.enqueue("tip", "A1", tenant="acme")
    claim = await agent.runtime.store.acquire(other)
    call = asyncio.create_task(agent.call("echo", {"text": "late"}, **names))
    queued = Run.objects.filter(status="pending", door="tools").first
    while not (run := await in_database(queued)):
        assert not call.done()
    assert await agent.runtime.advance(run.pk) is None
    await agent.runtime.go_on(claim)
    await agent.runtime.advance(run.pk)
    assert (await call)["result"] == "late"


async def test_the_dashboard_lists_calls_apart_and_tells_a_thread_as_one_story(agent):
    calls = [
        await agent.call("echo", {"text": "<b>first</b>"}),
        await agent.call("pay", LARGE | {"usd": 10_000}),
        await agent.call("pay", LARGE),
    ]
    other = await agent.runtime.enqueue("tip", "A1", tenant="acme")
    story = f"/runs/gateway/{await agent.thread_of(calls[0])}/"

    def look():
        browser = owner().client()
        runs, found = browser.get("/runs/").text, browser.get("/runs/?task=brief").text
        assert other in runs
        assert not any(call["run_id"] in runs for call in calls)
        assert all(call["run_id"] in found for call in calls)
        for gateway, count in (("", 4), ("?gateway=true", 3), ("?gateway=false", 1)):
            assert len(browser.get(f"/api/v1/runs{gateway}").json()["items"]) == count

        threads, told = browser.get("/runs/gateway/").text, browser.get(story).text
        assert all(words in threads for words in (story, "1 waiting", "1 stopped"))
        assert all(words in told for words in ("&lt;b&gt;first", "Too much", "Open the request"))
        assert browser.get(story.replace("runs/gateway", "chat")).url == story
        for make in (teammate, outsider):
            assert make().client().get(story).status_code == 404
            assert story not in make().client().get("/runs/gateway/").text

    await in_database(look)


async def test_a_total_counts_each_end_users_calls_once_however_often_they_are_sent(
    agent, serve_apps
):
    total = {"id": "t", "tools": ["pay"], "sum": "args.usd", "by": "end_user", "per": "1h"}
    total |= {"max": 100, "over": "require_approval", "approver_role": "finance"}
    spec = agent.runtime.spec.path
    sections = YAML(typ="safe").load(spec)
    sections["tools"]["totals"] = [total]
    spec.write_text(json.dumps(sections))
    agent.runtime = Runtime(load_spec(spec), store=agent.runtime.store, clock=agent.clock)
    serve_apps([agent.runtime])

    def pay(order, who="ann"):
        names = {"X_HarnessWeaver_End_User": who, "Idempotency_Key": order}
        return agent.call("pay", {"order": order, "usd": 60}, **names)

    for order, who in (("A1", "ann"), ("A1", "ann"), ("B1", "bob")):
        assert (await pay(order, who))["status"] == "completed"
    over = await pay("A2")
    assert "This makes $120 of $100" in over["approval"]["reason"]
    await agent.approve(over)
    assert (await pay("A2"))["status"] == "completed"
    assert "This makes $180 of $100" in (await pay("A3"))["approval"]["reason"]
