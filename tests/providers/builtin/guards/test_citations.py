import pytest

import harnessweaver as hw
from harnessweaver.testing import harness_for_test, scripted, text


async def answered(answer, **settings):
    async def handler(s, input):
        await s.context("faq").fetch("")
        return await s.generate(messages=[hw.Message.user(input)])

    spec = {
        "context": {"faq": {"items": [{"id": name, "content": "x"} for name in ("faq:1", "b")]}},
        "guardrails": {"output": [{"use": "grounded.citations", **settings}]},
        "validation": {"max_repairs": 0},
        "tasks": {"t": {"runner": {"use": "session", "handler": handler}}},
    }
    async with harness_for_test(spec, model=scripted(text(answer))) as harness:
        return await harness.run("t", "How long do refunds take?")


@pytest.mark.parametrize(
    ("answer", "settings", "accepted"),
    [
        ("Hello there! Refunds take five days [faq:1].", {}, True),
        ("Refunds take five days. [faq:1] Cards take a week. [b][faq:1]", {}, True),
        ("# How long refunds take\n- They take 5.5 days, e.g. By post [faq:1, b]", {}, True),
        ("We wrote to [EMAIL] about [this](https://a.example) refund [b].", {}, True),
        ("We wrote to [EMAIL] about [b](https://a.example) the refund.", {}, False),
        ("Refunds take five days [faq:1]. Cards take a week.", {}, False),
        ("Refunds take five days [faq:1]. Cards take a week.", {"min_supported": 0.5}, True),
        ("Refunds take five days [faq:1]. Cards take a week.", {"min_words": 5}, True),
        ("Refunds take five days [faq:1]. See [invented].", {}, False),
        ("Refunds take five days [invented].", {"require_known": False}, True),
    ],
)
async def test_statements_must_cite_what_the_run_was_given(answer, settings, accepted):
    assert (await answered(answer, **settings)).ok is accepted


async def test_the_repair_names_the_sources_on_offer():
    assert "[b], [faq:1]" in (await answered("Refunds take five days.")).error.message


async def test_the_model_gets_another_try():
    guards = {"output": [{"use": "grounded.citations", "require_known": False}]}
    model = scripted(text("Refunds take five days."), text("Refunds take five days [b]."))
    async with harness_for_test({"guardrails": guards, "tasks": {"t": {}}}, model=model) as harness:
        assert (await harness.run("t", "How long?")).output == "Refunds take five days [b]."
