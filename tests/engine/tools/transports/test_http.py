import pytest

import harnessweaver as hw
from harnessweaver.engine.tools.transports.http import HttpTransport
from harnessweaver.errors import ToolError
from harnessweaver.spec.model.manifest import ToolManifest
from tests.support.desk import told_by
from tests.support.receivers import HANG_UP, Answer, http_receiver, refusing_port


@pytest.fixture(autouse=True)
def online(monkeypatch):
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)


def call(url, **fields):
    spec = {"transport": "http", "url": url, **fields}
    manifest = ToolManifest.model_validate({"metadata": {"name": "pay"}, "spec": spec})
    return HttpTransport(manifest, 20_000).call({"usd": 5}, "key-1", hw.Envelope.new())


async def test_arguments_are_posted_with_the_key_and_the_named_headers(monkeypatch):
    monkeypatch.setenv("PAY_TOKEN", "Bearer abc")
    with http_receiver(Answer(body=b'{"paid": true}')) as bank:
        assert await call(bank.url, headers_env={"Authorization": "PAY_TOKEN"}) == {"paid": True}
    (request,) = bank.received
    assert request.json == {"usd": 5}
    assert request.headers["idempotency-key"] == "key-1"
    assert request.headers["authorization"] == "Bearer abc"


@pytest.mark.parametrize(
    ("answer", "output"),
    [
        (Answer(204, b""), None),
        (Answer(body=b"{broken"), "{broken"),
        (Answer(body=b"42", headers={"Content-Type": "text/plain"}), "42"),
        (Answer(body=b"\xe9", headers={"Content-Type": "text/plain; charset=latin-1"}), "é"),
    ],
)
async def test_any_success_gives_a_result(answer, output):
    with http_receiver(answer) as bank:
        assert await call(bank.url) == output


async def test_a_huge_answer_is_read_only_in_part():
    with http_receiver(Answer(body=b"x" * 5_000_000)) as bank:
        assert len(await call(bank.url)) == 1_000_001


async def test_a_refusal_means_that_nothing_happened():
    with http_receiver(Answer(422, b"private")) as bank, pytest.raises(ToolError, match="422"):
        await call(bank.url)
    with refusing_port() as port, pytest.raises(ToolError, match="could not be reached"):
        await call(f"http://127.0.0.1:{port}/")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (Answer(402, b'{"why":"Zo\\u00eb is broke"}'), '402: {"why": "Zoë is broke"}'),
        (Answer(401, b"Bad key sk-12345678", {}), "401: Bad key [SECRET]"),
        (Answer(404, b""), "404."),
        (Answer(400, b"not gzip", {"Content-Encoding": "gzip"}), "400."),
    ],
)
async def test_a_refusal_quotes_its_body_without_our_secret(monkeypatch, answer, said):
    monkeypatch.setenv("PAY_TOKEN", "Bearer sk-12345678")
    with http_receiver(answer) as bank, pytest.raises(ToolError) as refused:
        await call(bank.url, headers_env={"Authorization": "PAY_TOKEN"})
    assert refused.value.message == f"HTTP {said}"


@pytest.mark.parametrize(
    ("status", "told"),
    [
        (402, {"error": "ToolError", "message": "HTTP 402: Expired."}),
        (500, {"error": "UnknownOutcome"}),
    ],
)
async def test_the_model_is_given_the_body_of_a_4xx_and_of_no_other_error(status, told):
    with http_receiver(Answer(status, b"Expired.")) as bank:
        spec = {"transport": "http", "url": bank.url}
        assert await told_by({"metadata": {"name": "pay"}, "spec": spec}) == told


@pytest.mark.parametrize("answer", [Answer(500), HANG_UP, Answer(307, headers={"Location": "/2"})])
async def test_anything_else_is_unknown_and_is_sent_only_once(answer):
    with http_receiver(answer) as bank, pytest.raises(Exception, match=r"HTTP|disconnect") as got:
        await call(bank.url)
    assert not isinstance(got.value, ToolError)
    assert len(bank.received) == 1


@pytest.mark.parametrize("value", ["", "private\nX-Other: 1"])
async def test_a_bad_header_variable_is_named_and_nothing_is_sent(monkeypatch, value):
    monkeypatch.setenv("PAY_TOKEN", value)
    with http_receiver() as bank, pytest.raises(ToolError, match="PAY_TOKEN") as raised:
        await call(bank.url, headers_env={"Authorization": "PAY_TOKEN"})
    assert "private" not in str(raised.value)
    assert not bank.received


async def test_test_mode_refuses(monkeypatch):
    monkeypatch.setenv("HARNESSWEAVER_TEST_MODE", "1")
    with http_receiver() as bank, pytest.raises(ToolError, match="test mode"):
        await call(bank.url)
    assert not bank.received
