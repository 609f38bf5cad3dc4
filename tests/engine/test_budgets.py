import asyncio

import pytest

import harnessweaver as hw
from harnessweaver.errors import SpecError
from harnessweaver.testing import FakeTool, tool_call
from tests.support.desk import Desk, cause, handled_by

USAGE = {"input_tokens": 600, "output_tokens": 400}
LOOP = {"tool_calls": [{"name": "email"}], "usage": USAGE, "cost_usd": 0.1}


@pytest.mark.parametrize(
    ("limit", "value", "model_calls", "emails"),
    [
        ("max_model_calls", 2, 2, 2),
        ("max_tool_calls", 1, 2, 1),
        ("max_tokens", 1500, 2, 1),
        ("max_usd", 0.3, 3, 3),
    ],
)
async def test_a_limit_stops_the_run_and_is_named(limit, value, model_calls, emails):
    desk = Desk(LOOP, budgets={"per_run": {limit: value}})
    result = await desk.run()
    assert (result.status, cause(result)) == ("blocked", "budget_exceeded")
    assert f"{limit} is {value}" in result.error.message
    assert (len(desk.model.requests), len(desk.email.calls)) == (model_calls, emails)


async def test_calls_side_by_side_cannot_overshoot():
    async def handler(s, input):
        await asyncio.gather(*(s.tool("email") for _ in range(9)), return_exceptions=True)

    desk = Desk(tasks=handled_by(handler), budgets={"per_run": {"max_tool_calls": 3}})
    await desk.run()
    assert len(desk.email.calls) == 3


async def test_a_wait_charges_nothing_twice():
    first = {"tool_calls": [{"name": "refund", "arguments": {"usd": 500}}], "usage": USAGE}
    limits = {"per_run": {"max_model_calls": 2, "max_tool_calls": 1}}
    desk = Desk(first, {"text": "Done.", "usage": USAGE}, budgets=limits)
    done = await desk.answer(await desk.run())
    assert (done.status, done.usage.total_tokens) == ("completed", 2000)


@pytest.mark.parametrize(
    ("model", "reported", "cost"),
    [("priced", 0.5, 0.5), ("priced", None, 0.0014), ("gpt-4o", None, 0.0055), ("new", None, None)],
)
async def test_cost_is_reported_else_priced_else_listed_else_unknown(model, reported, cost):
    prices = {"priced": {"input_per_mtok": 1, "output_per_mtok": 2}}
    models = {"default": "quick", "aliases": {"quick": model}, "prices": prices}
    result = await Desk({"text": "Hi", "usage": USAGE, "cost_usd": reported}, models=models).run()
    assert (result.cost_usd, result.cost_known) == (cost, cost is not None)


async def test_the_deadline_is_read_from_the_run_s_clock():
    slow = FakeTool("slow", lambda: desk.clock.advance("2m"))
    desk = Desk(tool_call("slow"), tools=[slow], budgets={"per_run": {"deadline": "1m"}})
    result = await desk.run()
    assert (result.status, result.error.code) == ("failed", "deadline_exceeded")
    assert len(desk.model.requests) == 1


async def test_the_deadline_interrupts_a_handler_that_hangs():
    async def handler(s, input):
        await asyncio.Event().wait()

    desk = Desk(tasks=handled_by(handler), budgets={"per_run": {"deadline": "10ms"}})
    assert (await desk.run()).error.code == "deadline_exceeded"


async def test_a_caller_may_only_lower_what_is_overridable():
    budget = {"max_model_calls": 5, "overridable": ["max_model_calls"]}
    desk = Desk(LOOP, tasks={"refund": {"tools": ["email"], "budget": budget}})
    await desk.run(budget=hw.Budget(max_model_calls=1))
    assert len(desk.model.requests) == 1
    with pytest.raises(SpecError):
        await desk.run(budget={"max_model_calls": 6})
