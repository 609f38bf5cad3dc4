import json

import pytest
from asgiref.sync import async_to_sync
from django.test import AsyncClient

from dashboard.approvals.services import answer
from dashboard.core.database import in_database
from dashboard.runs import following
from dashboard.tenancy.models import ApiKey, Grant
from tests.support.people import make_person, owner, teammate
from tests.support.shopfloor import Api, order

STREAM = {"Accept": "text/event-stream"}


def ids_in(text):
    messages = [message.split("\n") for message in text.decode().split("\n\n")]
    events = [(lines[0], json.loads(lines[2][6:])) for lines in messages if len(lines) == 3]
    assert all(line == f"id: {event['seq']}" for line, event in events)
    return [event["seq"] for _, event in events]


async def open_stream(api, run_id, **headers):
    path = f"/api/v1/runs/{run_id}/events"
    return await AsyncClient().get(path, headers=api.headers | STREAM | headers)


async def rest_of(stream):
    return ids_in(b"".join([piece async for piece in stream]))


def test_events_come_in_pages(shop):
    api, run_id = Api(teammate()), shop.run(teammate(), "refund", order()).run_id
    whole = api.get(f"runs/{run_id}/events").json()
    first = api.get(f"runs/{run_id}/events", limit=5).json()
    rest = api.get(f"runs/{run_id}/events", cursor=first["next"]).json()
    assert (first["items"] + rest["items"], rest["next"]) == (whole["items"], None)
    assert api.get(f"runs/{run_id}/export").json()["events"] == whole["items"]


def test_a_stream_follows_a_run_to_its_end_and_resumes_without_gap_or_repeat(shop):
    api, approver = Api(teammate()), owner().actor
    waiting = shop.run(teammate(), "refund", order(500))

    async def listen():
        stream = (await open_stream(api, waiting.run_id)).streaming_content
        before = ids_in(await anext(stream))
        await answer(approver, waiting.approval.approval_id, "approve")
        await shop.runtime.advance(waiting.run_id)
        after = await rest_of(stream)

        resumed = await open_stream(api, waiting.run_id, **{"Last-Event-ID": str(before[-1])})
        assert await rest_of(resumed.streaming_content) == after
        finished = await open_stream(api, waiting.run_id, **{"Last-Event-ID": str(after[-1])})
        assert finished.status_code == 204
        return before + after

    heard = async_to_sync(listen)()
    assert heard == [
        event["seq"] for event in api.get(f"runs/{waiting.run_id}/events").json()["items"]
    ]


@pytest.mark.parametrize(
    "revoke",
    [lambda: ApiKey.objects.all().delete(), lambda: Grant.objects.filter(action="view").delete()],
    ids=["key", "grant"],
)
def test_a_stream_stops_when_access_is_revoked(shop, monkeypatch, revoke):
    monkeypatch.setattr(following, "RECHECK_SECONDS", 0)
    api, approver = Api(make_person("vera", allow=["view"])), owner().actor
    waiting = shop.run(teammate(), "refund", order(500))

    async def listen():
        stream = (await open_stream(api, waiting.run_id)).streaming_content
        assert ids_in(await anext(stream))
        await answer(approver, waiting.approval.approval_id, "approve")
        await in_database(revoke)
        await shop.runtime.advance(waiting.run_id)
        return await rest_of(stream)

    assert async_to_sync(listen)() == []
