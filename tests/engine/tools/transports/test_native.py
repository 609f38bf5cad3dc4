import asyncio
import contextvars
import functools
import subprocess
import sys
import threading
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING

import pytest
from pydantic import BaseModel, ConfigDict

from harnessweaver.engine.tools.transports import Delivery, native
from harnessweaver.engine.tools.transports.native import NativeTransport
from harnessweaver.engine.tools.transports.threads import DaemonPool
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


async def test_stop_iteration_from_a_sync_handler_does_not_hang_the_call():
    with pytest.raises(RuntimeError, match="StopIteration"):
        await call(lambda: next(iter(())))


async def test_a_sync_handlers_exit_is_the_callers_to_catch():
    with pytest.raises(SystemExit) as raised:
        await call(lambda: sys.exit(3))
    assert raised.value.code == 3
    assert await call(lambda: "still serving") == "still serving"


async def test_a_call_cancelled_in_the_queue_never_starts_and_says_so(monkeypatch):
    pool = DaemonPool(1)
    monkeypatch.setattr(native, "tool_threads", lambda: pool)
    began, release, ran = threading.Event(), threading.Event(), []

    def work(name):
        ran.append(name)
        began.set()
        release.wait(60)

    transport = NativeTransport("tool", work)
    deliveries = {"running": Delivery(), "queued": Delivery()}
    calls = [
        asyncio.create_task(transport.call({"name": name}, "key", delivery=delivery))
        for name, delivery in deliveries.items()
    ]
    await asyncio.to_thread(began.wait, 60)
    for task in calls:
        task.cancel()
    await asyncio.wait(calls)
    release.set()
    await transport.call({"name": "later"}, "key")
    assert ran == ["running", "later"]
    assert deliveries == {"running": Delivery(started=True), "queued": Delivery(started=False)}


def test_a_hung_sync_handler_does_not_keep_the_process_alive():
    program = """
import asyncio, threading
from harnessweaver.engine.tools.transports.native import NativeTransport

async def main():
    began = threading.Event()
    hang = NativeTransport("hang", lambda: (began.set(), threading.Event().wait()))
    task = asyncio.create_task(hang.call({}, "key"))
    await asyncio.to_thread(began.wait)

asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


async def test_a_callable_without_a_readable_signature_gets_the_arguments_as_keywords():
    assert await NativeTransport("echo", dict).call({"usd": 5}, "key") == {"usd": 5}


async def test_the_timeline_says_when_a_tool_has_no_handler(tmp_path):
    manifest = {"metadata": {"name": "find"}, "spec": {}}
    spec = load_files(tmp_path, "tools: {manifests: [t.yaml]}", {"t.yaml": manifest})
    async with harness_for_test(spec).session() as session:
        with pytest.raises(ToolError):
            await session.tool("find")
        assert any("has no function to call" in (event.reason or "") for event in session.trace)
