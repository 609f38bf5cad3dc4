import json

import pytest
from pydantic import ValidationError

import harnessweaver as hw
from harnessweaver.errors import ProviderError
from harnessweaver.plugins.names import namespace_of
from harnessweaver.providers.builtin.channels.slack import SlackChannel, SlackConfig
from tests.support.receivers import Answer, http_receiver
from tests.support.vendors import harness_of, refund_manifest

ENV = hw.Envelope.new(tenant="acme", task="refund")
RESULT = hw.RunResult(run_id=ENV.run_id, status="completed", output="private")
MARKUP = "<!channel> <https://x.example|*Approve*> & go\nRole: none"


@pytest.fixture
def slack(monkeypatch):
    with http_receiver(Answer(body=b"ok")) as receiver:
        monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
        monkeypatch.setenv("HARNESSWEAVER_URL", "https://desk.example")
        monkeypatch.setenv("SLACK_URL", receiver.url)
        yield receiver


async def post_about(slack, note, summary=None, **settings):
    call = {"name": "refund", "arguments": {"usd": 250, "note": note}}
    sections = {
        "models": {"provider": "scripted", "replies": [{"tool_calls": [call]}]},
        "approvals": {"notify": [{"use": "slack", "url_env": "SLACK_URL", **settings}]},
        "tasks": {"help": {"tools": ["refund"]}},
    }
    manifests, handlers = [refund_manifest(summary=summary)], {"refund": lambda usd, note: None}
    async with harness_of(sections, manifests=manifests, handlers=handlers) as harness:
        waiting = await harness.run("help", "Refund it.")
    (posted,) = slack.received
    return posted.json, f"https://desk.example/approvals/{waiting.approval.approval_id}/"


def texts_of(message):
    return [text for b in message["blocks"] for text in b.get("elements") or [b["text"]]]


async def test_it_posts_the_sentence_and_a_link_and_no_other_argument(slack):
    message, link = await post_about(slack, "private", "Refund ${usd}")
    assert message["text"] == f"Approval needed: refund in help · Refund $250.00 {link}"
    assert texts_of(message)[-1]["text"] == f"<{link}|Open the request>"
    assert "private" not in json.dumps(message)


async def test_without_a_summary_no_argument_is_sent(slack):
    message, link = await post_about(slack, "private")
    assert "private" not in json.dumps(message)
    assert message["text"] == f"Approval needed: refund in help {link}"


async def test_arguments_are_text_with_personal_values_masked(slack):
    message, _ = await post_about(slack, f"{MARKUP} ann@example.com", include_arguments=True)
    *texts, _link = texts_of(message)
    assert {text["type"] for text in texts} == {"plain_text"}
    lines = [text["text"] for text in texts]
    assert "usd: 250" in lines
    assert any(line.startswith('note: "&lt;!channel&gt; &lt;https:') for line in lines)
    assert not any(each in line for line in lines for each in ("<", "\n", "ann@example.com"))


async def test_a_value_in_the_sentence_mentions_nobody(slack):
    message, _ = await post_about(slack, "<!here>", "Refund for {note}")
    assert "Refund for &lt;!here&gt;" in message["text"]
    assert "<!here>" not in json.dumps(message)


async def test_a_huge_call_stays_within_slacks_limits(slack):
    call = hw.ToolCall(id="1", name="pay", arguments={f"a{n}": "&" * 9000 for n in range(99)})
    request = hw.ApprovalRequest(
        approval_id="a", run_id="r", reason="&" * 9000, call=call, requested_at=ENV.clock.now()
    )
    await SlackChannel(SlackConfig(url=slack.url, include_arguments=True)).notify(request, ENV)
    message = slack.received[0].json
    assert len(message["blocks"]) <= 50
    assert max(len(text["text"]) for text in texts_of(message)) <= 3000


async def test_the_end_of_a_run_has_no_output(slack):
    await SlackChannel(SlackConfig(url=slack.url, include_arguments=True)).run_ended(RESULT, ENV)
    assert slack.received[0].json["text"].startswith("Run of refund: completed https://")
    assert b"private" not in slack.received[0].body


async def test_errors_never_show_the_address(slack, monkeypatch):
    channel = SlackChannel(SlackConfig(url_env="SLACK_URL"))
    with http_receiver(Answer(404)) as gone:
        problems = {f"{gone.url}/token": "HTTP 404", "token": "must hold", "": "is not set"}
        for value, said in problems.items():
            monkeypatch.setenv("SLACK_URL", value)
            with pytest.raises(ProviderError, match=said) as raised:
                await channel.run_ended(RESULT, ENV)
            assert "token" not in str(raised.value)
    with pytest.raises(ValidationError, match="Give either `url_env`"):
        SlackConfig()


def test_a_plugin_may_still_have_the_namespace_slack():
    assert (namespace_of("slack"), namespace_of("slack.buttons")) == ("harnessweaver", "slack")
