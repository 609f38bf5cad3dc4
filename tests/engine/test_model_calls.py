"""What the engine checks around a model call, whichever provider makes it."""

import pytest

import harnessweaver as hw
from harnessweaver.errors import ProviderError, RunBlocked, SpecError, ValidationFailed
from harnessweaver.spec import spec_from_mapping
from harnessweaver.testing import harness_for_test, scripted, text
from tests.support.specfiles import write_files

HELLO = [hw.Message.user("Hello")]
PRICES = {"house": {"input_per_mtok": 1, "output_per_mtok": 1}}


def limited(unpriced="warn", **models):
    return {
        "models": {"provider": "openai.chat", "default": "house", **models},
        "budgets": {"per_run": {"max_usd": 1}, "unpriced": unpriced},
        "tasks": {"ask": {}, "other": {}},
    }


def test_a_dollar_budget_over_an_unpriced_model_is_a_warning_or_an_error():
    (warning,) = spec_from_mapping(limited()).warnings
    assert str(warning).count("budgets.per_run.max_usd: the model 'house' has no known price") == 1
    with pytest.raises(SpecError, match=r"Add the model to models\.prices"):
        spec_from_mapping(limited("refuse"))
    for models in ({"prices": PRICES}, {"aliases": {"house": "gpt-6-luna"}}):
        assert spec_from_mapping(limited("refuse", **models)).warnings == ()


def test_a_tasks_own_model_and_budget_are_checked():
    tasks = {"ask": {"model": "odd", "budget": {"max_usd": 1}}, "free": {"model": "odder"}}
    (warning,) = spec_from_mapping({"models": {"provider": "openai.chat"}, "tasks": tasks}).warnings
    assert "max_usd: the model 'odd' has" in str(warning)


async def test_the_timeline_says_once_that_a_model_has_no_price():
    async with harness_for_test(limited(), model=scripted("Hi")).session() as s:
        for _ in range(2):
            await s.generate(messages=HELLO)
        assert [event.code for event in s.trace].count("model_unpriced") == 1


async def test_an_unpriced_model_that_a_handler_names_can_be_refused_before_the_call():
    model = scripted("Hi")
    async with harness_for_test(limited("refuse", prices=PRICES), model=model).session() as s:
        await s.generate(messages=HELLO)
        with pytest.raises(RunBlocked) as raised:
            await s.generate(messages=HELLO, model="odd")
    assert (raised.value.details["code"], len(model.requests)) == ("model_unpriced", 1)


async def test_one_call_may_accept_partial_text():
    model = scripted(text("You owe 1", finish_reason="length"))
    async with harness_for_test(model=model).session() as s:
        assert await s.generate(messages=HELLO, allow_truncated=True) == "You owe 1"
        with pytest.raises(RunBlocked, match="this call's max_tokens of 3"):
            await s.generate(messages=HELLO, max_tokens=3)


@pytest.mark.parametrize("fields", [{"usage": {"input_tokens": 10**30}}, {"cost_usd": 1e30}])
async def test_an_impossible_usage_from_any_provider_is_a_provider_error(fields):
    async with harness_for_test(model=scripted(text("Hi", **fields))).session() as s:
        with pytest.raises(ProviderError, match="impossible usage"):
            await s.generate(messages=HELLO)


async def test_tools_is_only_a_variable_of_a_prompt_that_has_it(tmp_path):
    files = {"prompts/plain.md": "Hello", "prompts/lists.md": "We sell {tools}"}
    write_files(tmp_path, {"harness.yaml": "metadata: {name: desk}", **files})
    model = scripted("Hi")
    async with harness_for_test(tmp_path / "harness.yaml", model=model).session() as s:
        await s.generate(prompt="lists", tools="saws")
        for arguments in ({"prompt": "plain"}, {"messages": HELLO}):
            with pytest.raises(ValidationFailed, match="offers the model no tools"):
                await s.generate(**arguments, tools=["refund"])
    assert [request.messages[0].content.strip() for request in model.requests] == ["We sell saws"]
