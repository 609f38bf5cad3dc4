"""The dispatcher and the email channel, with the real engine in this process."""

import asyncio
from datetime import timedelta

import pytest
from django.contrib.auth.models import User

from dashboard.core.database import in_database
from dashboard.runs.models import Run
from dashboard.server.dispatcher import Dispatcher
from dashboard.store.store import DjangoStore
from dashboard.tenancy.models import Tenant
from harnessweaver.contract.clock import FakeClock
from harnessweaver.contract.errors import StoreUnavailable
from harnessweaver.engine import Runtime
from harnessweaver.spec import load_spec
from tests.support.paydesk import PayDesk
from tests.support.people import make_person


@pytest.fixture
def load(store, tmp_path, monkeypatch):
    def load(name="paydesk", **sections):
        desk = PayDesk(tmp_path, name, **sections)
        monkeypatch.setenv("PAYDESK", desk.env["PAYDESK"])
        spec = load_spec(desk.spec)
        return desk, Runtime(spec, store=DjangoStore(capped=True), clock=FakeClock())

    return load


async def dispatch(dispatcher):
    await asyncio.gather(*await dispatcher.dispatch())


async def test_a_flood_does_not_starve_another_tenant(load):
    desk, runtime = load()
    await in_database(Tenant.objects.create, slug="flood", max_running_runs=2)
    for _ in range(5):
        await runtime.enqueue("tip", "flood", tenant="flood")
    await runtime.enqueue("tip", "quiet", tenant="quiet")
    dispatcher = Dispatcher({"paydesk": runtime}, capacity=10)

    await dispatch(dispatcher)
    assert desk.payments == ["flood", "flood", "quiet"]
    await dispatch(dispatcher)
    await dispatch(dispatcher)
    assert desk.payments.count("flood") == 5


async def test_it_takes_only_its_own_apps_and_no_more_than_it_has_room_for(load):
    _, other = load("other")
    desk, runtime = load()
    foreign = await other.enqueue("tip", "foreign")
    for _ in range(3):
        await runtime.enqueue("tip", "own")

    await dispatch(Dispatcher({"paydesk": runtime}, capacity=2))

    assert desk.payments == ["own", "own"]
    assert (await runtime.store.load_run(foreign)).record.status == "pending"


async def test_a_run_that_cannot_be_read_does_not_block_the_queue(load, caplog):
    desk, runtime = load()
    broken = await runtime.enqueue("tip", "broken")
    await in_database(Run.objects.update, origin="[2]", queued_at=1)
    await runtime.enqueue("tip", "sound")
    dispatcher = Dispatcher({"paydesk": runtime}, capacity=1)

    await dispatch(dispatcher)
    await dispatch(dispatcher)

    assert desk.payments == ["sound"]
    assert f"Run {broken} could not be advanced" in caplog.text


async def test_email_goes_to_those_who_may_answer_also_after_escalation(load, settings, mailoutbox):
    def add_people():
        make_person("requester", roles=["finance"], allow=["approve"])
        make_person("fin", roles=["finance"], allow=["approve"])
        make_person("no_grant", roles=["finance"], allow=["view"])
        make_person("boss", roles=["cfo"], allow=["approve"])
        make_person("stranger", tenant="globex", roles=["finance"], allow=["approve"])
        for user in User.objects.all():
            user.email = f"{user.username}@example.com"
            user.save()

    async def recipients():
        await runtime.sweep()
        await asyncio.gather(*runtime.background)
        return [message.to[0].partition("@")[0] for message in mailoutbox]

    settings.EMAIL_IS_SET_UP = True
    await in_database(add_people)
    channel = {"use": "django.email", "link_base": "https://desk.example"}
    _, runtime = load(approvals={"notify": [channel], "escalate_after": "1h", "escalate_to": "cfo"})
    run_id = await runtime.enqueue("refund", "secret-order", tenant="acme", principal="requester")

    result = await runtime.advance(run_id)

    assert await recipients() == ["fin"]
    assert f"https://desk.example/approvals/{result.approval.approval_id}/" in mailoutbox[0].body
    assert "secret-order" not in mailoutbox[0].body
    runtime.clock.advance(timedelta(hours=1))
    assert (await recipients())[:2] == ["fin", "boss"]


async def test_an_outage_while_reading_controls_does_not_fail_the_run(load, monkeypatch):
    desk, runtime = load()
    desk.open_gate()
    read_controls, outages = runtime.store.controls, [StoreUnavailable("Down.")]

    async def controls(tenant):
        if desk.at_gate and outages:
            raise outages.pop()
        return await read_controls(tenant)

    monkeypatch.setattr(runtime.store, "controls", controls)
    run_id = await runtime.enqueue("slow", "order")
    dispatcher = Dispatcher({"paydesk": runtime}, capacity=1)

    await dispatch(dispatcher)
    await dispatch(dispatcher)

    assert not outages
    assert ((await runtime.store.get_run(run_id)).status, desk.payments) == ("completed", ["order"])
