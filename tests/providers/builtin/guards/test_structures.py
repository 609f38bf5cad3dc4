"""Guards on structured values: the names of fields, numbers, and very many strings."""

import json

import pytest

from harnessweaver.testing import harness_for_test, scripted, text
from tests.providers.builtin.guards.test_stages import passing_through

CARD = 4111111111111111


@pytest.mark.parametrize("stage", ["input", "tool_result", "output"])
async def test_a_card_that_is_a_number_goes_and_an_equal_order_number_stays(stage):
    result = await passing_through(stage, {"card": CARD, "order": CARD}, {"use": "pii.regex"})
    assert result.output == {"card": "[CREDIT_CARD]", "order": CARD}


@pytest.mark.parametrize(
    ("value", "left"),
    [
        ({"cardNumber": float(CARD)}, {"cardNumber": "[CREDIT_CARD]"}),
        ({"card": {"number": 676222165679}}, {"card": {"number": "[CREDIT_CARD]"}}),
        ([CARD, 12], ["[CREDIT_CARD]", 12]),
        ({"phones": [4155550132], "ssn": 536904399}, {"phones": ["[PHONE]"], "ssn": "[SSN]"}),
        ({"mobile": 447700900123}, {"mobile": "[PHONE]"}),
        ({"order": {"number": CARD}, "tracking_no": CARD, "user_id": CARD, "total": CARD}, None),
        ({"card": CARD + 1, "created": 1767603600000, "rows": 4155550132, "ok": True}, None),
        ({"phone_id": 4155550132, "mobile_users": 12345678, "calls": 1234567}, None),
        ({"card_last4": 1111, "ratio": 4155550132.5, "huge": 10**400, "debt": -CARD}, None),
    ],
)
async def test_a_number_is_read_with_its_key(value, left):
    assert (await passing_through("input", value, {"use": "pii.regex"})).output == (left or value)


@pytest.mark.parametrize(
    ("value", "left"),
    [
        ({"user": "ada", "password": "hunter2!x"}, {"user": "ada", "password": "[SECRET]"}),
        ({"db": [{"password": 48151623}]}, {"db": [{"password": "[SECRET]"}]}),
        ({"name": "API_KEY", "value": "a1b2c3d4"}, {"name": "API_KEY", "value": "[SECRET]"}),
        ({"name": "REGION", "value": "a1b2c3d4", "max_tokens": 100000, "password": None}, None),
    ],
)
async def test_a_secret_is_known_by_the_name_of_its_field(value, left):
    result = await passing_through("input", value, {"use": "secrets.scan", "action": "redact"})
    assert result.output == (left or value)


async def test_a_number_that_was_kept_from_the_output_is_not_recorded():
    spec = {
        "guardrails": {"output": ["pii.regex"]},
        "state": {"record": True},
        "tasks": {"t": {"output": {"type": "object"}}},
    }
    harness = harness_for_test(spec, model=scripted(text(json.dumps({"card": CARD}))))
    result = await harness.run("t", "Go")
    assert result.output == {"card": "[CREDIT_CARD]"}
    assert str(CARD) not in repr(await harness._runtime.store.journal(result.run_id))
    assert not (await harness.replay(result.run_id)).differs


async def test_the_timeout_fires_among_many_short_strings():
    rows = [f"Call +44 20 7946 {n:04}" for n in range(2_000)]
    result = await passing_through("input", rows, {"use": "pii.regex", "timeout": "1ms"})
    assert result.error.details["code"] == "middleware_timeout"
