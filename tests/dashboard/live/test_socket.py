import asyncio
from contextlib import asynccontextmanager

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from dashboard.core.database import in_database
from dashboard.live import consumer
from dashboard.tenancy.enrolment import add_principal
from dashboard.tenancy.models import Grant, Principal
from tests.support.people import make_person, outsider, owner, teammate
from tests.support.sockets import cookie_of, opened
from tests.support.stored import (
    a_commit,
    a_request,
    a_run,
    an_event,
    create,
    create_waiting,
    voted,
)

pytestmark = pytest.mark.usefixtures("store")


@asynccontextmanager
async def listening(make, **options):
    """The first socket is told to catch up twice: on joining, and once the relay listens."""
    async with opened(await cookie_of(owner)) as first:
        await first.until(lambda hint: hint.get("resync"))
        await first.until(lambda hint: hint.get("resync"))
        async with opened(await cookie_of(make), **options) as socket:
            socket.hello = (await socket.until(lambda hint: hint.get("resync")))[-1]
            yield socket


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"cookie": None}, {}),
        ({"cookie": "sessionid=stale"}, {}),
        ({"origin": None}, {}),
        ({"origin": "null"}, {}),
        ({"origin": "http://elsewhere.example"}, {}),
        ({"origin": "http://localhost:8001"}, {}),
        ({"origin": "http://rebound.example", "host": "rebound.example"}, {}),
        ({}, {"query": "tenant=globex"}),
        ({}, {"path": "/other/"}),
    ],
)
async def test_a_socket_needs_a_login_our_origin_and_its_own_tenant(changes, options):
    headers = await cookie_of(owner)
    async with opened(headers) as proper, opened(headers | changes, **options) as improper:
        assert (proper.accepted, improper.accepted) == (True, False)


async def test_a_program_connects_with_a_key_and_no_origin():
    key = await in_database(lambda: owner().key())
    async with opened({"authorization": f"Bearer {key}"}) as socket:
        assert socket.accepted


async def test_a_request_arrives_with_its_row_and_leaves_when_answered(store):
    await create_waiting(store, a_run("run_0"))
    async with listening(owner) as socket:
        assert socket.hello == {"resync": True, "waiting": 1}
        request = a_request()
        fresh = request.request.model_copy(update={"requested_at": timezone.now()})
        request = await create_waiting(
            store, a_run(), request.model_copy(update={"request": fresh})
        )
        hint = (await socket.until(lambda hint: "arrivals" in hint))[-1]
        [arrival] = hint["arrivals"]
        assert (hint["waiting"], hint["topics"]) == (2, ["requests", "runs"])
        assert (arrival["title"], arrival["url"]) == ("Pay, for ana", "/approvals/apr_1/")
        assert "Pay with card 4111 and amount 500" in arrival["row"]

        await store.save_request(voted(request))
        hint = (await socket.until(lambda hint: "waiting" in hint))[-1]
        assert (hint["waiting"], hint.get("arrivals")) == (1, None)


@pytest.mark.parametrize(("person", "tenant"), [(teammate, "acme"), (outsider, "globex")])
async def test_nobody_hears_of_runs_that_they_may_not_see(store, person, tenant):
    query = "topic=requests&topic=run:run_1&topic=run:run_own"
    async with listening(person, query=query) as socket:
        await create_waiting(store)
        await create(store, a_run("run_own", tenant=tenant, principal="theo"))
        hints = await socket.until(lambda hint: "topics" in hint)
        assert hints[-1] == {"topics": ["run:run_own"]}
        assert all(hint.keys() <= {"workers", "resync"} for hint in hints[:-1])


async def test_a_page_hears_of_its_runs_children(store):
    async with listening(owner, query="topic=run:run_parent") as socket:
        await create(store, a_run(parent_run_id="run_parent"))
        hints = await socket.until(lambda hint: "topics" in hint)
        assert hints[-1] == {"topics": ["run:run_parent"]}


async def test_a_slow_reader_ends_with_a_thousand_events_in_order_and_once(store):
    """It reads nothing until all are written, and then follows hints as a page does."""
    async with listening(owner, query="topic=run:run_1") as socket:
        await create(store)
        await socket.until(lambda hint: "topics" in hint)
        for seq in range(1, 1001, 4):
            await store.commit(a_commit(events=[an_event(seq + step) for step in range(4)]))
        seen = []
        while len(seen) < 1000:
            await socket.until(lambda hint: "topics" in hint or "resync" in hint)
            events = await store.events_after("run_1", seen[-1] if seen else 0)
            seen += [event.seq for event in events]
        assert seen == list(range(1, 1001))


@pytest.mark.parametrize(
    "revoke",
    [
        lambda: Grant.objects.filter(principal__name="fin").delete(),
        lambda: Principal.objects.get(name="fin").roles.clear(),
        lambda: Principal.objects.filter(name="fin").update(is_active=False),
        lambda: Session.objects.all().delete(),
    ],
    ids=["grant", "role", "disabled", "signed out"],
)
async def test_revoking_access_closes_an_open_socket(monkeypatch, revoke):
    monkeypatch.setattr(consumer, "RECHECK_SECONDS", 0.02)
    headers = await cookie_of(lambda: make_person("fin", roles=["finance"], allow=["approve"]))
    async with opened(headers) as socket:
        assert socket.accepted
        await in_database(revoke)
        assert await socket.closing_code() == consumer.ACCESS_ENDED


async def test_a_new_grant_takes_effect_on_an_open_socket(store, monkeypatch):
    monkeypatch.setattr(consumer, "RECHECK_SECONDS", 0.02)
    await create_waiting(store)
    async with listening(lambda: make_person("fin", roles=["finance"])) as socket:
        assert socket.hello["waiting"] == 0
        await in_database(add_principal, "acme", "fin", allow=["approve"])
        assert (await socket.until(lambda hint: "waiting" in hint))[-1]["waiting"] == 1


async def test_the_relay_stops_with_its_last_socket():
    before = asyncio.all_tasks()
    async with listening(owner):
        assert asyncio.all_tasks() > before
    async with asyncio.timeout(20):
        while asyncio.all_tasks() > before:
            await asyncio.sleep(0)
