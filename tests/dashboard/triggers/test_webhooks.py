import asyncio
import hashlib
import hmac
import json
import secrets
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from asgiref.sync import async_to_sync
from django.test import Client
from standardwebhooks import Webhook

from dashboard.audit.models import Entry
from dashboard.runs.models import Run
from dashboard.runs.retention import delete_some
from dashboard.tenancy.models import Grant
from dashboard.triggers.deliveries import deliver
from dashboard.triggers.models import Firing, Trigger
from tests.support.people import owner
from tests.support.shopfloor import order

SCHEMES = ("standard", "github", "stripe")


def signed(hook, body, *, id="msg_1", age=0):
    """Each sender's headers, as its own documentation describes them."""
    at, secret = datetime.now(UTC) - timedelta(seconds=age), hook["secret"]
    stamp = str(int(at.timestamp()))

    def mac(content):
        return hmac.new(secret.encode(), content, hashlib.sha256).hexdigest()

    if hook["scheme"] == "github":
        unsigned = {"X-GitHub-Delivery": secrets.token_hex()}
        return {"X-Hub-Signature-256": f"sha256={mac(body)}", **unsigned}
    if hook["scheme"] == "stripe":
        return {"Stripe-Signature": f"t={stamp},v1=00,v1={mac(f'{stamp}.'.encode() + body)}"}
    signature = Webhook(secret).sign(id, at, body)
    return {"webhook-id": id, "webhook-timestamp": stamp, "webhook-signature": signature}


def send(hook, body=None, *, id="msg_1", age=0, headers=None, type="application/json"):
    body = {"id": id} if body is None else body
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = signed(hook, body, id=id, age=age) if headers is None else headers
    return Client(enforce_csrf_checks=True).post(
        f"/hooks/{hook['id']}", body, type, headers=headers
    )


def input_of(response):
    assert response.status_code == 202, response.json()
    return Run.objects.get(pk=response.json()["run_id"]).stored().record.input


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_delivery_starts_one_untrusted_run_even_after_retention(shop, make, scheme):
    hook = make("webhook", scheme=scheme)
    first, again = send(hook), send(hook, age=30)
    assert (first.status_code, again.status_code, first.json()) == (202, 202, again.json())
    envelope = Run.objects.get().stored().record.envelope
    assert (envelope.labels.untrusted_seen, envelope.trigger) == (True, hook["id"])
    assert shop.advance(envelope.run_id).ok
    delete_some(Run.objects.all())
    assert input_of(send(hook, id="msg_2")) == '{"id": "msg_2"}'
    assert (send(hook).status_code, Run.objects.count()) == (202, 1)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_what_is_not_signed_or_is_old_gets_401(api, make, scheme):
    hook = make("webhook", scheme=scheme)
    for_other_body = signed(hook, b'{"id": "other"}')
    refused = [
        send(hook | {"secret": "whsec_c29tZW9uZSBlbHNl"}),
        send(hook, headers={}),
        send(hook, headers=for_other_body),
        send(hook, headers=dict.fromkeys(for_other_body, "t=é,v1=é")),
        *([] if scheme == "github" else [send(hook, age=400), send(hook, age=-400)]),
    ]
    assert {each.status_code for each in refused} == {401}
    assert not Run.objects.exists()
    assert len(api.get(f"triggers/{hook['id']}").json()["failures"]) == 1


def test_racing_deliveries_of_one_id_start_one_run_whatever_their_bodies(make):
    hook = make("webhook")
    bodies = [b'"one"', b'"two"'] * 4

    async def race():
        await asyncio.gather(*(deliver(hook["id"], signed(hook, body), body) for body in bodies))

    async_to_sync(race)()
    assert Firing.objects.get().run == Run.objects.get()


def test_a_filter_and_a_mapping_make_the_input_and_fail_closed(api, make):
    mapping = "{'order_id': body.order.id, 'usd': body.order.cents / 100}"
    hook = make("webhook", task="refund", filter="body.type == 'lost'", mapping=mapping)
    assert send(hook, {"type": "sent"}).json() == {"outcome": "filtered", "run_id": None}
    invalid = {"type": "lost", "order": {"id": [], "cents": 1}}
    for number, body in enumerate(({}, {"type": "lost"}, invalid, b"{", b"\xff", b'"\\u0000"')):
        assert send(hook, body, id=f"bad_{number}").status_code == 422
    assert len(api.get(f"triggers/{hook['id']}").json()["failures"]) == 6
    lost = {"type": "lost", "order": {"id": "A1042", "cents": 5000}}
    assert input_of(send(hook, lost, id="msg_2")).items() >= order(50).items()


def test_a_body_is_read_as_senders_really_send_it(make):
    hook = make("webhook")
    assert input_of(send(hook, b"[urgent] Help", type="text/plain")) == "[urgent] Help"
    assert input_of(send(hook, b'\xef\xbb\xbf"Help"', id="msg_2")) == "Help"
    github = make("webhook", task="refund", scheme="github", secret="It's a Secret to Everybody")
    form = urlencode({"payload": json.dumps(order(5))}).encode()
    assert input_of(send(github, form, type="application/x-www-form-urlencoded"))["usd"] == 5
    assert send(make("webhook", scheme="stripe"), {"object": "event"}).status_code == 422


def test_a_refused_delivery_can_be_sent_again_once_the_cause_is_mended(shop, api, make):
    hook = make("webhook", paused=True, per_minute=2)
    assert send(hook).status_code == 409
    api.post(f"triggers/{hook['id']}", {"paused": False})
    Grant.objects.filter(principal__name="theo").update(tasks="other")
    assert send(hook).status_code == 403
    Grant.objects.filter(principal__name="theo").update(tasks="*")
    assert [send(hook, id=f"msg_{n}").status_code for n in (1, 2, 3, 1)] == [202, 202, 429, 202]
    shop.runtime.clock.advance("1m")
    assert send(hook, id="msg_3").status_code == 202
    assert send(hook, b" " * (2**20 + 1), id="msg_4").status_code == 413
    assert (Run.objects.count(), api.get(f"triggers/{hook['id']}").json()["failures"]) == (3, [])


def test_a_secret_is_shown_once_and_can_be_replaced(api, make):
    hook, new = make("webhook"), "whsec_YSBuZXcgc2VjcmV0IG9mIG91cnM="
    changed = api.post(f"triggers/{hook['id']}", {"secret": new})
    page = owner().client().get(f"/admin/triggers/trigger/{Trigger.objects.get().pk}/change/")
    said = changed.text + api.get("triggers").text + page.text + str([*Entry.objects.values()])
    assert hook["id"] in page.text
    assert [secret for secret in (hook["secret"], new) if secret[6:-1] in said] == []
    assert (send(hook).status_code, send(hook | {"secret": new}).status_code) == (401, 202)


@pytest.mark.parametrize(
    "fields", [{"filter": "headers.x"}, {"mapping": "{"}, {"secret": "é"}, {"cron": "* * * * *"}]
)
def test_a_webhook_that_could_not_work_is_refused(api, fields):
    body = {"kind": "webhook", "task": "chat", "principal": "theo", **fields}
    assert api.post("triggers", body).status_code == 422


def test_a_schedule_takes_no_deliveries(make):
    schedule = make("schedule", cron="0 * * * *", input="Hi")
    assert send(schedule, headers={}).status_code == 404
