"""The providers under a real harness."""

import json

import pytest

import harnessweaver as hw
from tests.support.modelserver import DROP, HANG, Raw, Says
from tests.support.vendors import FINANCE, harness_of, refund_manifest


@pytest.fixture
def paid():
    return []


@pytest.fixture
def desk(server, vendor, paid, tmp_path):
    def refund(usd):
        paid.append(usd)
        return {"paid": usd}

    def start(**settings):
        sections = {
            "models": server.models(vendor, **settings),
            "state": {"use": "sqlite", "path": str(tmp_path / "runs.db")},
            "tasks": {"refund": {"tools": ["refund"], "budget": {"deadline": "1m"}}},
        }
        return harness_of(
            sections,
            manifests=[refund_manifest()],
            handlers={"refund": refund},
            clock=hw.FakeClock(),
        )

    return start


async def test_attached_data_comes_back_after_a_wait_and_a_restart(server, desk, paid):
    server.script(
        Says("One moment.", [("refund", {"usd": 250})], signature="c2ln+/=="), Says("Done.")
    )
    async with desk() as harness:
        waiting = await harness.run("refund", "Refund 250.")
    async with desk() as harness:
        result = await harness.approve(
            waiting.run_id, waiting.approval.approval_id, approver=FINANCE
        )
    assert (result.output, paid, len(server.requests)) == ("Done.", [250], 2)
    sent = server.requests[1].body
    assert (sent["input"][1:-1] if "input" in sent else sent["messages"][1]) in (
        [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln+/=="},
            {
                "type": "message",
                "id": "msg_1",
                "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": "One moment.", "annotations": []}],
            },
            {
                "type": "function_call",
                "id": "fc_10",
                "call_id": "call_10",
                "name": "refund",
                "arguments": '{"usd": 250}',
            },
        ],
        {
            "role": "assistant",
            "content": "One moment.",
            "tool_calls": [
                {
                    "id": "call_10",
                    "type": "function",
                    "function": {"name": "refund", "arguments": '{"usd": 250}'},
                    "extra_content": {"google": {"thought_signature": "c2ln+/=="}},
                }
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln+/=="},
                {"type": "text", "text": "One moment."},
                {"type": "tool_use", "id": "toolu_10", "name": "refund", "input": {"usd": 250}},
            ],
        },
    )


async def test_a_cut_off_call_is_neither_run_nor_sent_back(server, vendor, desk, paid):
    arguments = '{"usd": 42' if vendor != "anthropic" else {"usd": 42}
    server.script(Says(calls=[("refund", arguments)], cut_off=True), Says("Sorry."))
    async with desk() as harness:
        result = await harness.run("refund", "Refund it.")
    assert (result.output, paid) == ("Sorry.", [])
    assert "42" not in json.dumps(server.requests[1].body)


async def test_retries_are_on_the_timeline_and_no_tool_runs_twice(server, desk, paid):
    limited = Raw({}, 429, headers={"retry-after": "3"})
    server.script(
        Says(calls=[("refund", {"usd": 5})]), limited, Raw({}, 500), DROP, HANG, Says("Done.")
    )
    async with desk(max_retries=6, timeout="1s") as harness:
        result = await harness.run("refund", "Refund 5.")
    retries = [event.details for event in result.trace if event.code == "model_retry"]
    assert (result.output, paid) == ("Done.", [5])
    assert [retry["attempt"] for retry in retries] == [1, 2, 3, 4]
    assert retries[0]["wait_ms"] == 3000


@pytest.mark.parametrize(
    ("reply", "requests"), [(Raw({}, 503), 3), (Raw({}, 429, headers={"retry-after": "600"}), 1)]
)
async def test_a_provider_that_stays_down_fails_the_run(server, desk, reply, requests):
    server.script(reply)
    async with desk() as harness:
        result = await harness.run("refund", "Refund 5.")
    assert (result.status, result.error.code) == ("failed", "provider_error")
    assert len(server.requests) == requests


async def test_a_refusal_blocks_the_run(server, desk):
    server.script(Says("No.", refuses=True))
    async with desk() as harness:
        result = await harness.run("refund", "Refund 5.")
    assert (result.status, result.error.details["code"]) == ("blocked", "model_refusal")
