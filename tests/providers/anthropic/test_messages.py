import pytest

import harnessweaver as hw
from tests.support.modelserver import Raw, Says
from tests.support.vendors import ask, asking


async def test_a_turns_results_share_one_user_message(server):
    calls = [hw.ToolCall(id=name, name="pay") for name in "ab"]
    request = asking(
        hw.Message.system("Be brief."),
        hw.Message.user(""),
        hw.Message.assistant("", calls),
        hw.Message.tool("a", "paid"),
        hw.Message.tool("b", ""),
    )
    await ask(server, "anthropic", request, effort="low")
    body = server.requests[0].body
    assert (body["system"], body["output_config"]) == ("Be brief.", {"effort": "low"})
    assert [turn["content"] for turn in body["messages"]] == [
        "(empty)",
        [{"type": "tool_use", "id": name, "name": "pay", "input": {}} for name in "ab"],
        [
            {"type": "tool_result", "tool_use_id": "a", "content": "paid"},
            {"type": "tool_result", "tool_use_id": "b"},
        ],
    ]


async def test_thinking_goes_back_in_its_place_around_the_redacted_text(server):
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": "s1"},
        {"type": "text", "text": "Mail ann@example.com"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "tool_use", "id": "t", "name": "pay", "input": {"usd": 1}},
    ]
    server.script(Raw({"content": blocks, "stop_reason": "tool_use"}), Says("Done"))
    redacted = (await ask(server, "anthropic")).model_copy(update={"text": "Mail [EMAIL]"})
    await ask(server, "anthropic", asking(hw.Message.user("Go"), redacted.as_message()))
    blocks[1]["text"] = "Mail [EMAIL]"
    assert server.requests[1].body["messages"][1]["content"] == blocks


async def test_the_last_call_of_an_answer_that_ran_out_of_tokens_is_not_trusted(server):
    server.script(Says(calls=[("pay", {"usd": 1}), ("pay", {"usd": 42})], cut_off=True))
    response = await ask(server, "anthropic")
    assert [call.malformed for call in response.tool_calls] == [False, True]


async def test_a_free_form_mapping_is_asked_for_in_words(server):
    schema = {"type": "object", "properties": {"tags": {"type": "object"}}}
    await ask(server, "anthropic", asking(output_schema=schema))
    assert "output_config" not in server.requests[0].body
    assert "tags" in server.requests[0].body["system"]


async def test_an_auth_token_serves_in_place_of_a_key(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token")
    await ask(server, "anthropic")
    assert server.requests[0].headers["authorization"] == "Bearer token"


def fields(count, kind, *, required):
    properties = {f"f{number}": kind for number in range(count)}
    return {"type": "object", "properties": properties, "required": [*properties] * required}


TEXT, UNION = {"type": "string"}, {"anyOf": [{"type": "string"}, {"type": "null"}]}
NODE = fields(1, {"$ref": "#/$defs/Node"}, required=False)


@pytest.mark.parametrize(
    ("schema", "is_enforced"),
    [
        (fields(24, TEXT, required=False), True),
        (fields(25, TEXT, required=False), False),
        (fields(16, UNION, required=True), True),
        (fields(17, UNION, required=True), False),
        (fields(2, fields(9, {"type": ["string", "null"]}, required=True), required=True), False),
        (NODE | {"$defs": {"Node": fields(1, TEXT, required=True)}}, True),
        (NODE | {"$defs": {"Node": NODE}}, False),
        (fields(1, {"type": "array", "items": {"$ref": "#"}}, required=True), False),
    ],
)
async def test_a_schema_past_the_strict_limits_is_asked_for_in_words(server, schema, is_enforced):
    await ask(server, "anthropic", asking(output_schema=schema))
    body = server.requests[0].body
    assert ("output_config" in body, "system" in body) == (is_enforced, not is_enforced)
