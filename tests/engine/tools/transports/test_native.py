import asyncio
import contextvars
import functools
import sys
import threading
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING

import pytest
from pydantic import BaseModel, ConfigDict

from harnessweaver.engine.tools.transports.native import NativeTransport
from harnessweaver.errors import ToolError
from harnessweaver.testing import harness_for_test
from tests.support.specfiles import load_files

if TYPE_CHECKING:
    from decimal import Context


class Order(BaseModel):
    model_config = ConfigDict(strict=True)

    placed: date


def call(handler, **arguments):
    return NativeTransport("tool", handler).call(arguments, "key-1")


async def test_a_sync_handler_runs_in_a_thread_with_the_callers_context():
    variable = contextvars.ContextVar("variable")
    variable.set("seen")
    value, thread = await call(lambda: (variable.get(), threading.current_thread()))
    assert value == "seen"
    assert thread is not threading.current_thread()


async def test_slow_handlers_starve_neither_each_other_nor_the_default_pool():
    everyone = threading.Barrier(101, timeout=60)
    calls = [call(lambda: everyone.wait()) for _ in range(100)]
    places = await asyncio.gather(*calls, asyncio.to_thread(everyone.wait))
    assert sorted(places) == list(range(101))


async def test_the_handler_gets_a_copy_of_its_arguments():
    arguments = {"items": [{"n": 1}]}
    await NativeTransport("tool", lambda items: items[0].clear()).call(arguments, "key-1")
    assert arguments == {"items": [{"n": 1}]}


async def test_a_model_cannot_choose_the_idempotency_key():
    async def pay(usd, idempotency_key):
        return idempotency_key

    assert NativeTransport("pay", pay).takes_key
    assert await call(pay, usd=1, idempotency_key="the model's") == "key-1"


async def test_catching_every_keyword_is_not_taking_a_key():
    assert not NativeTransport("pay", lambda **arguments: None).takes_key
    assert await call(lambda **arguments: arguments, usd=1) == {"usd": 1}


async def test_annotated_arguments_are_converted():
    def refund(order: Order, usd: "Decimal", days: list[date], n: float, hint: "Context"):
        return order, usd, days, n, hint

    day = date(2026, 1, 5)
    got = await call(
        refund, order={"placed": "2026-01-05"}, usd=19.99, days=["2026-01-05"], n=50, hint="x"
    )
    assert got == (Order(placed=day), Decimal("19.99"), [day], 50, "x")


@pytest.mark.parametrize("arguments", [{}, {"due": "private words"}, {"due": None, "private": 1}])
async def test_arguments_that_do_not_fit_start_nothing_and_are_not_quoted(arguments):
    def remind(due: date):
        pytest.fail("It ran.")

    with pytest.raises(ToolError, match="fit") as raised:
        await call(remind, **arguments)
    assert "private" not in str(raised.value)


async def test_wrapped_and_partial_handlers_are_awaited():
    async def add(a: Decimal, b):
        return a + b

    @functools.wraps(add)
    def wrapped(**arguments):
        return add(**arguments)

    class Adder:
        async def __call__(self, a: "Decimal", b):
            return a + b

    for handler in (wrapped, functools.partial(add, b=0), Adder()):
        assert await call(handler, a="0.1", b=2) == Decimal("2.1")


@pytest.mark.parametrize("handler", [lambda: next(iter(())), lambda: sys.exit(1)])
async def test_a_handler_can_neither_hang_nor_stop_the_loop(handler):
    with pytest.raises(RuntimeError, match="The handler raised"):
        await call(handler)


async def test_a_callable_without_a_readable_signature_gets_the_arguments_as_keywords():
    assert await NativeTransport("echo", dict).call({"usd": 5}, "key") == {"usd": 5}


async def test_the_timeline_says_when_a_tool_has_no_handler(tmp_path):
    manifest = {"metadata": {"name": "find"}, "spec": {}}
    spec = load_files(tmp_path, "tools: {manifests: [t.yaml]}", {"t.yaml": manifest})
    async with harness_for_test(spec).session() as session:
        with pytest.raises(ToolError):
            await session.tool("find")
        assert any("has no function to call" in (event.reason or "") for event in session.trace)
