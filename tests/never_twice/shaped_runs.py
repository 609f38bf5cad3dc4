"""A program for any Python: starts a run of each shape, or approves those that wait.

    python -m tests.never_twice.shaped_runs start|approve DATABASE

It prints each run's status, and what this process paid.
"""

import asyncio
import json
import sys

import harnessweaver as hw
from harnessweaver.engine import Overrides, Runtime
from harnessweaver.spec import spec_from_mapping
from tests.support.desk import CLERK, FINANCE, refund_tool


def pay(s, usd):
    return s.tool("refund", usd=usd)


async def limited(s, input):
    await asyncio.wait_for(pay(s, 20), 60)
    await asyncio.wait_for(pay(s, 250), 60)


async def limited_in_gather(s, input):
    await asyncio.gather(asyncio.wait_for(pay(s, 20), 60), asyncio.wait_for(pay(s, 250), 60))


async def gather_in_limit(s, input):
    await asyncio.wait_for(asyncio.gather(pay(s, 20), asyncio.gather(pay(s, 250))), 60)


async def grouped(s, input):
    async with asyncio.TaskGroup() as group:
        group.create_task(asyncio.wait_for(pay(s, 20), 60))
    await pay(s, 250)


async def drawing(s, input):
    async def branch(usd):
        note = await asyncio.wait_for(s.uuid(), 60)
        await s.tool("refund", usd=usd, note=str(note))

    await asyncio.gather(branch(20), branch(250))


HANDLERS = (limited, limited_in_gather, gather_in_limit, grouped, drawing)


async def main(command, database):
    tasks = {
        handler.__name__: {"runner": {"use": "session", "handler": handler}, "tools": ["refund"]}
        for handler in HANDLERS
    }
    refund, ends = refund_tool(), []
    sections = {"tasks": tasks, "state": {"use": "sqlite", "path": database}}
    spec = spec_from_mapping(sections, tools=[refund.manifest()])
    runtime = Runtime(spec, overrides=Overrides(tools={"refund": refund.handler()}))
    async with hw.Harness(runtime) as harness:
        for task in tasks:
            refund.calls.clear()
            result = await harness.run(task, "go", principal=CLERK, idempotency_key="only")
            if command == "approve":
                approval_id = result.approval.approval_id
                result = await harness.approve(result.run_id, approval_id, approver=FINANCE)
            ends.append([result.status, [call["usd"] for call in refund.calls]])
    print(json.dumps(ends))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
