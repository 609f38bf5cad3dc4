"""Tasks for the chaos desk whose code ends, blocks or hangs the process that runs it.

Each misbehaves only while the file `mended` is missing from the world's folder.
"""

import asyncio
import ctypes
import os
import threading
import time
from contextlib import suppress

from benchmarks.chaos_desk import World, amount_of, only_pay, task


def _is_broken():
    return not (World().folder / "mended").exists()


async def exits(s, order):
    await s.tool("look", order=order)
    if _is_broken():
        World().log(order, "exit")
        os._exit(70)
    return await only_pay(s, order)


async def parent_of_exits(s, order):
    return (await s.run("exits", order)).error.details["code"]


async def lingers(s, order):
    """An innocent neighbour, which is at work for long enough to be caught in each crash."""
    await s.tool("look", order=order)
    await asyncio.sleep(0.5)
    return await only_pay(s, order)


async def blocks(s, order):
    """The order's amount is for how many seconds."""
    World().log(order, "block")
    until = time.monotonic() + amount_of(order)
    while time.monotonic() < until:
        with suppress(Exception):
            time.sleep(0.1)
    return "woke"


async def holds_the_interpreter(s, order):
    """As a C extension may: no other thread runs meanwhile, so the watchdog sees nothing."""
    World().log(order, "block")
    ctypes.PyDLL(None).sleep(amount_of(order))
    return await only_pay(s, order)


def hang(order):
    World().log(order, "hang")
    if _is_broken():
        threading.Event().wait()
    return "back"


async def hangs_in_step(s, order):
    return await s.step("hang", hang, order)


async def hangs_in_own_thread(s, order):
    return await asyncio.to_thread(hang, order)


async def hangs_in_tool(s, order):
    return await s.tool("hang", order=order)


def write_hanging_tool(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "hang.tool.yaml").write_text(
        "apiVersion: harnessweaver/v1\nkind: Tool\nmetadata: {name: hang}\n"
        f"spec: {{handler: '{__name__}:hang', description: Hangs., side_effect: write_external, "
        "timeout: 5m}\n"
    )


TASKS = {
    handler.__name__: task(
        {"use": "session", "handler": f"{__name__}:{handler.__name__}"},
        tools=["look", "pay", "hang"],
    )
    for handler in (
        *(exits, parent_of_exits, lingers, blocks, holds_the_interpreter),
        *(hangs_in_step, hangs_in_own_thread, hangs_in_tool),
    )
}
