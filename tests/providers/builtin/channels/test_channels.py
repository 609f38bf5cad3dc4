import base64
import threading

import pytest
from pydantic import ValidationError
from standardwebhooks import Webhook

import harnessweaver as hw
from harnessweaver.errors import ProviderError
from harnessweaver.providers.builtin.channels.callback import CallbackChannel, CallbackConfig
from harnessweaver.providers.builtin.channels.console import ConsoleChannel
from harnessweaver.providers.builtin.channels.email import EmailChannel, EmailConfig
from harnessweaver.providers.builtin.channels.memory import KEPT, MemoryChannel
from harnessweaver.providers.builtin.channels.webhook import WebhookChannel, WebhookConfig
from harnessweaver.providers.builtin.channels.wording import LinkingConfig
from tests.support.payapp import write_pay_app
from tests.support.receivers import HANG_UP, Answer, http_receiver, mail_server, refusing_port

SECRET, OLD_SECRET = (f"whsec_{base64.b64encode(key * 24).decode()}" for key in (b"n", b"o"))
ENV = hw.Envelope.new(tenant="acme", principal="sam", task="refund", clock=hw.FakeClock())
REQUEST = hw.ApprovalRequest(
    approval_id="apr_1",
    run_id=ENV.run_id,
    reason="Over the limit",
    approver_role="finance",
    call=hw.ToolCall(id="1", name="pay", arguments={"iban": "private"}),
    requested_at=ENV.clock.now(),
)
RESULT = hw.RunResult(run_id=ENV.run_id, status="completed", output="private")
LINK = "https://desk.example/approvals/apr_1/"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
    monkeypatch.setenv("HARNESSWEAVER_URL", "https://desk.example/")
    monkeypatch.setenv("HARNESSWEAVER_WEBHOOK_SECRET", SECRET)


def webhook(receiver, **settings):
    return WebhookChannel(WebhookConfig(url=receiver.url, **settings))


def mailer(port, **settings):
    basics = {"host": "127.0.0.1", "port": port, "security": "none", "from": "Desk <d@x.example>"}
    return EmailChannel(EmailConfig.model_validate({**basics, "to": "ops@x.example", **settings}))


async def test_memory_keeps_only_the_latest_requests():
    channel = MemoryChannel()
    for number in range(KEPT + 5):
        await channel.notify(REQUEST.model_copy(update={"approval_id": str(number)}), ENV)
    assert [int(request.approval_id) for request in channel.requests] == list(range(5, KEPT + 5))


async def test_a_callback_may_be_async_or_sync_and_may_leave_out_env():
    seen = []

    async def with_env(subject, env):
        seen.append((subject, env))

    def without_env(subject):
        seen.append((subject, threading.current_thread() is threading.main_thread()))

    await CallbackChannel(CallbackConfig(handler=with_env)).notify(REQUEST, ENV)
    await CallbackChannel(CallbackConfig(handler=without_env)).run_ended(RESULT, ENV)
    assert seen == [(REQUEST, ENV), (RESULT, False)]


@pytest.mark.parametrize(
    ("kind", "headline"),
    [
        ("approval", "Approval needed: pay in refund"),
        ("unknown_outcome", "Check needed: did pay happen in refund?"),
        ("diverged", "Check needed: would pay repeat an earlier call in refund?"),
    ],
)
async def test_each_kind_of_request_has_a_headline_of_its_own(capsys, kind, headline):
    request = REQUEST.model_copy(update={"kind": kind, "earlier_calls": (REQUEST.call,)})
    await ConsoleChannel(LinkingConfig()).notify(request, ENV)
    said = capsys.readouterr().err
    assert said.startswith(f"{headline}\n")
    assert "private" not in said


async def test_the_console_shows_a_link_but_no_arguments_or_control_characters(capsys):
    request = REQUEST.model_copy(update={"reason": "Over\x1b[2J\nOpen: elsewhere"})
    await ConsoleChannel(LinkingConfig()).notify(request, ENV)
    lines = capsys.readouterr().err.splitlines()
    assert lines[:2] == ["Approval needed: pay in refund", "  Reason: Over [2J Open: elsewhere"]
    assert lines[-1] == f"  Open: {LINK}"
    assert "private" not in "".join(lines)


async def test_a_webhook_verifies_with_each_secret_and_links_to_the_request(monkeypatch):
    monkeypatch.setenv("DESK_SECRETS", f"{SECRET} {OLD_SECRET}")
    with http_receiver() as receiver:
        await webhook(receiver, secret_env="DESK_SECRETS").notify(REQUEST, ENV)
    (sent,) = receiver.received
    for secret in (SECRET, OLD_SECRET):
        message = Webhook(secret).verify(sent.body, sent.headers)
    assert message["type"] == "approval.requested"
    wanted = {"approval_id": "apr_1", "tenant": "acme", "task": "refund", "url": LINK}
    assert wanted.items() <= message["data"].items()


async def test_a_webhook_tells_of_a_runs_end():
    with http_receiver() as receiver:
        await webhook(receiver, link_base="https://other.example").run_ended(RESULT, ENV)
    message = Webhook(SECRET).verify(receiver.received[0].body, receiver.received[0].headers)
    assert (message["type"], message["data"]["status"]) == ("run.ended", "completed")
    assert message["data"]["url"] == f"https://other.example/runs/{ENV.run_id}/"


async def test_retries_and_redeliveries_keep_the_message_id_and_an_escalation_does_not():
    with http_receiver(Answer(503), HANG_UP, Answer()) as receiver:
        for request in (REQUEST, REQUEST, REQUEST.model_copy(update={"approver_role": "cfo"})):
            await webhook(receiver).notify(request, ENV)
    ids = [sent.headers["webhook-id"] for sent in receiver.received]
    assert ids[:4] == [ids[0]] * 4
    assert ids[4] != ids[0]


@pytest.mark.parametrize(("status", "attempts"), [(429, 3), (404, 1), (307, 1)])
async def test_a_webhook_gives_up_without_naming_its_address(status, attempts):
    with http_receiver(Answer(status, headers={"Location": "/other"})) as receiver:
        with pytest.raises(ProviderError, match=f"HTTP {status}") as raised:
            await webhook(receiver).notify(REQUEST, ENV)
        assert "/hook" not in str(raised.value)
    assert len(receiver.received) == attempts


@pytest.mark.parametrize("secret", ["", "whsec_", "whsec_a"])
async def test_a_webhook_with_a_bad_secret_is_not_sent(monkeypatch, secret):
    monkeypatch.setenv("HARNESSWEAVER_WEBHOOK_SECRET", secret)
    with http_receiver() as receiver, pytest.raises(ProviderError, match="WEBHOOK_SECRET"):
        await webhook(receiver).notify(REQUEST, ENV)
    assert not receiver.received


async def test_an_email_goes_to_the_role_with_a_link_and_no_arguments(monkeypatch):
    monkeypatch.setenv("SMTP_PASSWORD", "sesame")
    roles = {"finance": ["Zoë <zoe@x.example>", "al@x.example"]}
    with mail_server() as server:
        channel = mailer(server.port, roles=roles, username="desk", password_env="SMTP_PASSWORD")
        await channel.notify(REQUEST, ENV)
        await channel.run_ended(RESULT, ENV)
    asked, ended = server.received
    assert (asked.recipients, asked.login) == (
        ["zoe@x.example", "al@x.example"],
        ["desk", "sesame"],
    )
    assert asked["Subject"] == "Approval needed: pay in refund"
    assert LINK in asked.get_content()
    assert (ended.recipients, ended["Subject"]) == (["ops@x.example"], "Run of refund: completed")
    assert "private" not in asked.get_content() + ended.get_content()


@pytest.mark.parametrize(
    "text",
    ["x\r\nBcc: eve@x.example", "x\u2028Bcc: eve@x.example", "=?utf-8?q?x=0ABcc:_eve@x.example?="],
)
async def test_text_cannot_add_an_email_header(text):
    call = hw.ToolCall(id="1", name=text)
    with mail_server() as server:
        await mailer(server.port).notify(
            REQUEST.model_copy(update={"call": call, "reason": text}), ENV
        )
    (message,) = server.received
    assert message.recipients == ["ops@x.example"]
    assert message["Bcc"] is None
    assert "\n" not in message["Subject"]


async def test_email_is_not_sent_in_the_clear_when_starttls_is_missing():
    with mail_server() as server, pytest.raises(ProviderError, match="SMTPNotSupportedError"):
        await mailer(server.port, security="starttls").notify(REQUEST, ENV)
    assert not server.received


async def test_a_mail_server_that_is_down_is_a_provider_error():
    with refusing_port() as port, pytest.raises(ProviderError, match="ConnectionRefusedError"):
        await mailer(port).notify(REQUEST, ENV)


@pytest.mark.parametrize(
    "settings",
    [{"to": []}, {"to": "a@x.example, b@x.example"}, {"from": "a@x\nBcc: b@x"}, {"username": "u"}],
)
def test_bad_email_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        mailer(25, **settings)


async def test_test_mode_sends_nothing(monkeypatch):
    monkeypatch.setenv("HARNESSWEAVER_TEST_MODE", "1")
    with http_receiver() as receiver, mail_server() as server:
        for channel in (webhook(receiver), mailer(server.port)):
            with pytest.raises(ProviderError, match="test mode"):
                await channel.notify(REQUEST, ENV)
    assert receiver.received == server.received == []


async def test_a_spec_announces_a_wait_and_after_a_restart_the_runs_end(tmp_path):
    spec = write_pay_app(tmp_path) / "harness.yaml"
    with http_receiver() as receiver:
        hook = {"use": "webhook", "url": receiver.url}
        more = f"approvals: {hook}\nnotifications: {{run_ended: {hook}}}\nstate: {{use: sqlite}}\n"
        spec.write_text(spec.read_text() + more)
        async with hw.load(spec) as harness:
            request = (await harness.run("answer", "refund me")).approval
        async with hw.load(spec) as harness:
            lead = hw.Principal(id="ana", roles=("lead",))
            await harness.approve(request.run_id, request.approval_id, approver=lead)
    asked, ended = (Webhook(SECRET).verify(s.body, s.headers)["data"] for s in receiver.received)
    assert (asked["approval_id"], asked["call"]["arguments"]) == (request.approval_id, {"usd": 250})
    assert (ended["run_id"], ended["output"]) == (request.run_id, "All done.")
    assert (tmp_path / "ledger").read_text() == "250\n"


async def test_a_webhook_without_any_secret_says_once_that_it_is_unsigned(monkeypatch, caplog):
    monkeypatch.delenv("HARNESSWEAVER_WEBHOOK_SECRET")
    with http_receiver() as receiver:
        channel = webhook(receiver)
        await channel.notify(REQUEST, ENV)
        await channel.notify(REQUEST, ENV)
    assert "webhook-signature" not in receiver.received[0].headers
    assert caplog.text.count("unsigned") == 1
