"""How a run ends, and what it is charged, when an answer isn't the usual one."""

import asyncio
import threading

import pytest

import harnessweaver as hw
from harnessweaver.contract.governance import TenantControls
from harnessweaver.engine import Runtime
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.spec import spec_from_mapping
from tests.support.modelserver import HANG, REPLIES, Raw, Says
from tests.support.vendors import CLAUDE, harness_of, refund_manifest

PRICE = {"input_per_mtok": 1, "output_per_mtok": 10}
PROSE = "and so the long afternoon went slowly by. " * 20


@pytest.fixture
def desk(server):
    def start(provider, *, stream=False, task=(), sections=(), **settings):
        models = server.models(provider, **{"prices": {"loopback": PRICE}, **settings})
        task = {"runner": {"use": "direct", "stream": stream}, **dict(task)}
        sections = {"models": models, "tasks": {"ask": task}, **dict(sections)}
        return harness_of(sections, clock=hw.FakeClock())

    return start


async def run(harness):
    async with harness:
        return await harness.run("ask", "What do I owe?")


def cause(result):
    return result.error and result.error.details.get("code", result.error.code)


def notes(result, code):
    return [event for event in result.trace if event.code == code]


async def test_a_cut_off_answer_stops_the_run_and_names_the_limit(server, desk, provider, stream):
    server.script(Says("You owe 1", cut_off=True))
    result = await run(desk(provider, stream=stream, max_tokens=7))
    assert (result.status, cause(result), result.output) == ("blocked", "output_truncated", None)
    assert "max_tokens of 7" in result.error.message
    assert result.usage.total_tokens == 18


async def test_a_task_may_accept_partial_text(server, desk, vendor):
    server.script(Says("You owe 1", cut_off=True))
    assert (await run(desk(vendor, task={"allow_truncated": True}))).output == "You owe 1"


@pytest.mark.parametrize(
    ("provider", "stop", "limit"),
    [
        *((each, "model_context_window_exceeded", "context_window") for each in CLAUDE),
        ("openai", "model_length", "context_window"),
        ("responses", "reasoning_deadline_exceeded", "reasoning_deadline_exceeded"),
    ],
)
async def test_other_limits_stop_the_run_even_with_no_text(server, desk, provider, stop, limit):
    server.script(Says(stop=stop))
    result = await run(desk(provider))
    assert (cause(result), result.error.details["limit"]) == ("output_truncated", limit)


async def test_a_typed_output_ignores_the_thinking(server, desk, vendor):
    server.script(Says('<think>maybe {"usd": 500}</think>{"usd": 5}'))
    schema = {"type": "object", "properties": {"usd": {"type": "number"}}}
    async with desk(vendor, stream=True, task={"output": schema}) as harness:
        result = await harness.run("ask", "What do I owe?")
        events = [event.model_dump_json() async for event in harness.stream(result.run_id)]
    assert result.output == {"usd": 5}
    assert "maybe" not in "".join(events)


HAIKU = "claude-haiku-4-5-20251001"
ONE_HOUR = {
    "cache_creation_input_tokens": 100_000,
    "cache_creation": {"ephemeral_1h_input_tokens": 100_000},
}
CACHED = {"cached_tokens": 60_000, "cache_write_tokens": 30_000}
CACHED_AT = {"m": {**PRICE, "cached_input_per_mtok": 0, "cache_write_per_mtok": 2}}


def priced(providers, says, usd, model="m", prices=()):
    return [pytest.param(each, says, model, dict(prices), usd, id=each) for each in providers]


@pytest.mark.parametrize(
    ("provider", "says", "model", "prices", "usd"),
    [
        *priced(
            ("openai", "responses", "azure"),
            Says("Hi", tokens=(100, 10), usage={"total_tokens": 5110}),
            0.0502,
            prices={"m": PRICE},
        ),
        *priced(
            ("openai", "responses", "azure"),
            Says(
                "Hi",
                tokens=(100_000, 0),
                usage={"prompt_tokens_details": CACHED, "input_tokens_details": CACHED},
            ),
            0.07,
            prices=CACHED_AT,
        ),
        *priced(
            CLAUDE,
            Says(
                "Hi",
                tokens=(10_000, 0),
                usage={"cache_read_input_tokens": 60_000, "cache_creation_input_tokens": 30_000},
            ),
            0.07,
            prices=CACHED_AT,
        ),
        *priced(("anthropic", "vertex"), Says("Hi", tokens=(0, 0), usage=ONE_HOUR), 0.2, HAIKU),
        *priced(
            ("bedrock",),
            Says("Hi", tokens=(0, 0), usage=ONE_HOUR, facts={"model": HAIKU}),
            0.22,
            f"us.anthropic.{HAIKU}-v1:0",
        ),
        *priced(
            ("bedrock", "openai"),
            Says("Hi", tokens=(100_000, 0), facts={"model": HAIKU}),
            0.1,
            f"global.anthropic.{HAIKU}-v1:0",
        ),
    ],
)
async def test_the_price_follows_the_usage(
    server, desk, stream, provider, says, model, prices, usd
):
    server.script(says)
    result = await run(desk(provider, stream=stream, default=model, prices=prices))
    assert (result.cost_usd, result.usage_estimated) == (pytest.approx(usd), False)


@pytest.mark.parametrize("provider", ["openai", "responses", "azure"])
async def test_a_priority_tier_costs_more(server, desk, provider):
    server.script(*(Says("Hi", facts={"service_tier": tier}) for tier in ("default", "priority")))
    usual, priority = [await run(desk(provider, default="gpt-6-luna")) for _ in range(2)]
    assert priority.cost_usd == pytest.approx(2 * usual.cost_usd)
    assert usual.cost_usd > 0


def assert_estimated(result):
    assert (result.usage_estimated, result.cost_known) == (True, True)
    assert result.cost_usd > 0
    *_, note = notes(result, "model_cut_short")
    assert note.details["estimated"]
    assert result.usage.output_tokens >= note.details["output_tokens"] > 10


def half_of_a_stream(provider, **fields):
    dialect = (
        "anthropic" if provider in CLAUDE else "openai" if provider == "openai" else "responses"
    )
    asked = {"messages": [], "input": [], "model": "loopback", "stream": True}
    events = REPLIES[dialect](Says(PROSE), asked).body.split("\n\n")
    return Raw("\n\n".join([*events[:80], ""]), content_type="text/event-stream", **fields)


@pytest.mark.parametrize("stalls", [False, True], ids=["cut", "timed out"])
async def test_a_stream_that_fails_is_charged_an_estimate(server, desk, provider, stalls):
    server.script(half_of_a_stream(provider, torn=True, stalls=stalls))
    result = await run(
        desk(provider, stream=True, timeout="0.5s" if stalls else "1m", max_retries=9)
    )
    assert cause(result) == "provider_error"
    assert_estimated(result)


async def test_a_stream_that_is_blocked_is_charged_an_estimate(server, desk, provider):
    server.script(Says(f"{PROSE} forbidden {PROSE}"))
    guards = {"guardrails": {"stream": [{"use": "regex.deny", "patterns": ["forbidden"]}]}}
    result = await run(desk(provider, stream=True, sections=guards))
    assert cause(result) == "guard_blocked"
    assert_estimated(result)


async def test_a_stream_that_is_blocked_at_its_end_is_charged_as_reported(server, desk):
    server.script(Says("forbidden"))
    guards = {"guardrails": {"stream": [{"use": "regex.deny", "patterns": ["forbidden"]}]}}
    result = await run(desk("responses", stream=True, sections=guards))
    assert cause(result) == "guard_blocked"
    assert (result.usage.total_tokens, result.usage_estimated) == (18, False)


async def test_a_stream_that_is_cancelled_is_charged_an_estimate(server, desk, provider):
    server.script(half_of_a_stream(provider, torn=True, stalls=True))
    async with desk(provider, stream=True) as harness:
        run_id, shown = await harness.submit("ask", "What do I owe?"), ""
        async for event in harness.stream(run_id):
            shown += event.chunk.delta if event.chunk else ""
            if len(shown) > 100:
                break
        await harness.cancel(run_id)
        result = await harness.result(run_id)
    assert result.status == "cancelled"
    assert_estimated(result)


async def test_a_call_that_is_cancelled_in_silence_is_charged_for_its_input(server, desk):
    asked = threading.Event()
    server.script(lambda _: asked.set() or HANG)
    async with desk("responses") as harness:
        run_id = await harness.submit("ask", PROSE)
        await asyncio.to_thread(asked.wait)
        await harness.cancel(run_id)
        result = await harness.result(run_id)
    assert (result.usage.input_tokens, result.usage_estimated) == (len(PROSE) // 4, True)


async def test_a_content_filters_400_is_a_refusal(server, desk, stream):
    server.script(Raw({"error": {"code": "content_filter", "param": "prompt"}}, 400))
    for provider, settings in (("azure", {}), ("azure", {"api": "chat"}), ("openai", {})):
        result = await run(desk(provider, stream=stream, **settings))
        assert (result.status, cause(result)) == ("blocked", "model_refusal")
    assert len(server.requests) == 3


@pytest.mark.parametrize("provider", CLAUDE)
@pytest.mark.parametrize(
    ("fields", "requests"),
    [
        ({"error_code": "enforced_spend_limit_reached"}, 1),
        ({"details": {"error_code": "contract_spend_limit_reached"}}, 1),
        ({"error_code": "ramp_limit_exceeded"}, 3),
    ],
)
async def test_a_spend_cap_is_not_retried(server, desk, provider, fields, requests):
    server.script(Raw({"type": "error", "error": {"type": "rate_limit_error", **fields}}, 429))
    result = await run(desk(provider))
    assert (cause(result), len(server.requests)) == ("provider_error", requests)
    assert ("spend cap" in result.error.message) == (requests == 1)
    assert (result.cost_usd, result.usage_estimated) == (0, False)


@pytest.mark.parametrize(
    ("vendor", "reply"),
    [
        ("anthropic", Says(calls=[("refund", {"usd": 5})], stop="schema_enforcement_failed")),
        ("openai", Raw({"error": {"code": "tool_use_failed", "failed_generation": "{"}}, 400)),
    ],
)
async def test_the_model_is_told_of_a_call_that_the_server_turned_down(server, vendor, reply):
    server.script(reply, Says("Sorry."))
    paid = []
    sections = {"models": server.models(vendor), "tasks": {"ask": {"tools": ["refund"]}}}
    handlers = {"refund": lambda usd: paid.append(usd)}
    result = await run(harness_of(sections, manifests=[refund_manifest()], handlers=handlers))
    assert (result.output, paid) == ("Sorry.", [])
    assert "MalformedArguments" in str(server.requests[1].body["messages"][-1])


@pytest.mark.parametrize(("settings", "sent"), [({"max_tokens": 20_000}, 20_000), ({}, 4096)])
async def test_a_spend_limit_keeps_the_specs_max_tokens(server, settings, sent):
    held = []

    class Limited(MemoryStore):
        async def controls(self, tenant):
            return TenantControls(has_spend_limits=True)

        async def reserve_spend(self, hold):
            held.append(hold.tokens)

        async def settle_spend(self, hold, *, usd, tokens):
            held.append(tokens)

    sections = {"models": server.models("responses", **settings), "tasks": {"ask": {}}}
    assert (await run(hw.Harness(Runtime(spec_from_mapping(sections), store=Limited())))).ok
    assert server.requests[0].body["max_output_tokens"] == sent
    assert held[0] > sent > held[1]
