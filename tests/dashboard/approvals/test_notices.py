"""From a run that asks, through the outbox, to a mail server or a webhook on loopback."""

import asyncio
import base64
import re
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.urls import reverse
from standardwebhooks import Webhook, WebhookVerificationError

from dashboard.approvals.models import Notice
from dashboard.tenancy.enrolment import add_principal
from harnessweaver.testing import tool_call
from tests.support.desk import FINANCE, Desk, handled_by, notes
from tests.support.forms import send
from tests.support.people import make_person, outsider
from tests.support.receivers import Answer, http_receiver, mail_server, write_certificate

SECRET = f"whsec_{base64.b64encode(b'k' * 24).decode()}"
PEOPLE = ["ana@example.com", "ben@example.com"]


@pytest.fixture(autouse=True)
def approvers(store, monkeypatch):
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
    monkeypatch.setenv("HARNESSWEAVER_URL", "http://testserver")
    return [make_person(name, roles=["finance"], allow=["approve"]) for name in ("ana", "ben")]


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    path = write_certificate(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    return path


@pytest.fixture(params=["email", "django.email"])
def mailing(request, settings, monkeypatch):
    """Gives either channel's settings for a mail server, with STARTTLS and a login."""

    def channel(server):
        if request.param == "email":
            monkeypatch.setenv("SMTP_PASSWORD", "sesame")
            login = {"username": "desk", "password_env": "SMTP_PASSWORD"}
            place = {"host": "127.0.0.1", "port": server.port}
            return {"use": "email", "from": "desk@example.com", "to": PEOPLE, **place, **login}
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_IS_SET_UP = settings.EMAIL_USE_TLS = True
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
        settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = "desk", "sesame"
        return {"use": "django.email"}

    return channel


@async_to_sync
async def ask(store, channel, *, hours=0):
    """Start a run that asks, and let that many hours of redeliveries pass."""
    desk = Desk(tool_call("refund", usd=500), store=store, approvals={"notify": [channel]})
    result = await desk.run(tenant="acme")
    await asyncio.gather(*desk.runtime.background)
    for _ in range(hours):
        desk.clock.advance(timedelta(hours=1))
        await desk.runtime.sweep()
        await asyncio.gather(*desk.runtime.background)
    assert result.status == "awaiting_approval"
    return result


def reached(server):
    return sorted(address for message in server.received for address in message.recipients)


def test_mail_goes_out_over_starttls_with_the_login(store, mailing, certificate):
    with mail_server(certificate=certificate) as server:
        ask(store, mailing(server))
    assert reached(server) == PEOPLE
    assert {(m.was_encrypted, *m.login) for m in server.received} == {(True, "desk", "sesame")}
    assert not Notice.objects.exists()


@pytest.mark.parametrize("offers_starttls", [True, False])
def test_mail_waits_for_a_server_that_can_prove_who_it_is(
    store, mailing, tmp_path, offers_starttls
):
    untrusted = write_certificate(tmp_path) if offers_starttls else None
    with mail_server(certificate=untrusted) as server:
        ask(store, mailing(server))
    assert (reached(server), Notice.objects.count()) == ([], 1)


@pytest.mark.parametrize(
    "refusals",
    [{PEOPLE[0]: 450}, {PEOPLE[1]: 421}, dict.fromkeys(PEOPLE, 451), {"MAIL": 451}, {"DATA": 452}],
    ids=["one", "closing", "all", "sender", "text"],
)
def test_mail_that_is_put_off_reaches_everyone_once(store, mailing, certificate, refusals):
    with mail_server(refusals, certificate) as server:
        ask(store, mailing(server), hours=2)
    assert reached(server) == PEOPLE
    assert len({message["Message-ID"] for message in server.received}) == 1
    assert not Notice.objects.exists()


def test_an_address_that_is_refused_for_good_holds_nobody_else_up(store, mailing, certificate):
    with mail_server({PEOPLE[0]: 550}, certificate) as server:
        ask(store, mailing(server), hours=2)
    assert (reached(server), Notice.objects.count()) == (PEOPLE[1:], 0)


def test_a_mails_link_offers_the_switch_to_a_reader_in_another_tenant(store, mailing, certificate):
    otto = outsider()
    add_principal("acme", "otto", roles=["finance"], allow=["approve"], account=otto.user)
    with mail_server(certificate=certificate) as server:
        result = ask(store, mailing(server))
    link = re.search(r"http://testserver(\S+)", server.received[0].get_content())[1]
    browser, run_page = otto.client(), reverse("run", args=[result.run_id])
    # He may answer the request, but couldn't see its run in either tenant.
    assert browser.get(run_page).status_code == 404
    add_principal("acme", "otto", allow=["view"])
    assert "This run is in" in browser.get(run_page).text
    assert make_person("stranger", tenant="globex").client().get(link).status_code == 404

    offer = browser.get(link)
    assert "This request is in" in offer.text
    opened = send(offer, {"tenant": "acme"}, to=reverse("switch-tenant"), follow=True)
    assert "Your answer" in opened.text


def test_a_webhook_passes_the_standard_verifier_on_every_delivery(store, monkeypatch):
    monkeypatch.setenv("HARNESSWEAVER_WEBHOOK_SECRET", SECRET)
    with http_receiver(Answer(404), Answer()) as receiver:
        result = ask(store, {"use": "webhook", "url": receiver.url}, hours=2)
    first, second = receiver.received
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    for sent in (first, second):
        message = Webhook(SECRET).verify(sent.body, sent.headers)
        assert message["data"]["approval_id"] == result.approval.approval_id
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(second.body.replace(b"500", b"900"), second.headers)


async def test_a_channel_that_hangs_delays_neither_the_others_nor_an_approved_payment(store):
    told, hung = asyncio.Queue(), []

    async def hang(request):
        hung.append(asyncio.current_task())
        await asyncio.Event().wait()

    async def tell(request):
        told.put_nowait(request)

    channels = {
        "use": "callback",
        "handler": hang,
        "notify": [{"use": "callback", "handler": tell}],
    }
    desk = Desk(tool_call("refund", usd=500), "Done", store=store, approvals=channels)
    running = asyncio.create_task(desk.run(tenant="acme"))
    request = await told.get()
    assert not hung[0].done()

    await desk.harness.approve(request.run_id, request.approval_id, approver=FINANCE)
    result = await running
    assert (result.status, desk.paid) == ("completed", [500])
    # Had the run waited for the channel's time limit, it would have noted a failure.
    assert not notes(result, "approval_notify_failed")


async def test_a_channel_that_hangs_on_a_childs_end_does_not_hold_its_parent_up(store):
    async def hang_for_children(result):
        if result.task == "look":
            await asyncio.Event().wait()

    async def look(s, _):
        return "found"

    async def refund(s, _):
        await s.run("look")
        return await s.tool("refund", usd=5)

    tasks = handled_by(refund, tools=["refund"]) | {"look": handled_by(look)["refund"]}
    ends = {"run_ended": {"use": "callback", "handler": hang_for_children}}
    desk = Desk(store=store, tasks=tasks, notifications=ends)
    await desk.run(tenant="acme")
    assert (desk.paid, len(desk.runtime.background)) == ([5], 1)
    await desk.runtime.aclose()
