"""Code that exits, or lets a cancellation escape, fails its own run and no other."""

import asyncio
import sys

import pytest

from harnessweaver.testing import FakeTool
from tests.support.desk import notes, refund_tool
from tests.support.shapes import desk_with, paying


async def exits():
    sys.exit(3)


async def exits_in_a_task():
    await asyncio.gather(exits())


async def awaits_a_cancelled_task():
    task = asyncio.create_task(asyncio.Event().wait())
    task.cancel()
    await task


async def cancels_itself():
    asyncio.current_task().cancel()
    await asyncio.sleep(0)


def exits_in_a_thread():
    sys.exit(3)


WAYS = [exits, exits_in_a_task, awaits_a_cancelled_task, cancels_itself]


@pytest.mark.parametrize("way", WAYS)
async def test_in_a_handler(way):
    async def handler(s, input):
        await way()

    desk = desk_with(handler)
    result = await desk.runtime.advance(await desk.runtime.enqueue("refund"))
    assert result.status == "failed"
    assert result.error.details["exception"] in ("SystemExit", "CancelledError")


@pytest.mark.parametrize("way", [*WAYS, exits_in_a_thread])
async def test_in_a_tool_that_reads(way):
    async def handler(s, input):
        await s.tool("look")

    assert (await desk_with(handler, tools=[FakeTool("look", way)]).run()).status == "failed"


@pytest.mark.parametrize("way", WAYS)
async def test_in_a_tool_that_writes_the_outcome_is_unknown_and_a_retry_asks(way):
    async def pay(usd):
        await way()

    desk = desk_with(paying(20), refund=refund_tool(pay))
    failed = await desk.run()
    assert failed.status == "failed"
    assert [each.details["outcome"] for each in notes(failed, "side_effect")] == ["unknown"]
    assert (await desk.harness.retry(failed.run_id)).approval.kind == "unknown_outcome"
    assert desk.paid == [20]
