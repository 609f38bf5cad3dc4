"""Kills one process at every pass of every fault point, for each task: `victims SPEC TASK...`.

Each victim takes an order of its own from its start, through an approval, towards its end. They
are forked from this process once everything is imported, since starting one costs far more.
"""

import asyncio
import gc
import importlib
import itertools
import os
import signal
import sys
import traceback
from datetime import timedelta

from pydantic_ai import Agent

import harnessweaver as hw
from benchmarks.chaos_desk import World
from harnessweaver.contract.clock import SystemClock
from harnessweaver.engine import Runtime, answer_request
from harnessweaver.engine.state import faults
from harnessweaver.spec import load_spec

agent = Agent()
FAY = hw.Principal(id="fay", roles=("finance",))


class Earlier(SystemClock):
    """So that a victim's undelivered notices are due at once."""

    def now(self):
        return super().now() - timedelta(minutes=1)


async def see_through(spec, store, task, order):
    world, runtime = World(), Runtime(spec, store=store, clock=Earlier())
    run_id = await runtime.enqueue(task, order, principal="clerk", tenant="acme")
    world.log(order, "accepted", run_id)
    request = (await runtime.advance(run_id)).approval
    decision = hw.ApprovalDecision(
        approval_id=request.approval_id, decision="approve", approver=FAY
    )
    world.log(order, "approving")
    await answer_request(runtime.store, request.run_id, decision, now=runtime.clock.now())
    world.log(order, "approved", request.approval_id)
    await runtime.advance_upwards(request.run_id)
    assert (await runtime.settle(run_id)).ok


def is_killed(fault, *arguments):
    if (child := os.fork()) == 0:
        try:
            os.environ["HARNESSWEAVER_FAULT"] = fault
            importlib.reload(faults)
            asyncio.run(see_through(*arguments))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL), fault
    return code != 0


def passes_of(spec, task):
    """The points that a run of this task passes. It also imports what is loaded on first use."""
    passed = set()

    def watch(frame, event, _):
        if event == "call" and frame.f_code.co_name == "fault_point":
            passed.add(frame.f_locals["name"])

    sys.setprofile(watch)
    asyncio.run(see_through(spec, None, task, f"rehearsal-{task}-500"))
    sys.setprofile(None)
    return sorted(passed)


def main(path, *tasks):
    from dashboard.bootstrap import set_up_django

    set_up_django()
    from dashboard.store import shared_store

    spec = load_spec(path)
    for task in tasks:
        points = passes_of(spec, task)
        # A collection in a victim would make it copy all the memory that it shares.
        gc.freeze()
        for point in points:
            for nth in itertools.count(1):
                order = f"{task}-{point}-{nth}-500"
                if not is_killed(f"{point}:{nth}", spec, shared_store(), task, order):
                    break
                World().log(order, "killed", point)


if __name__ == "__main__":
    main(*sys.argv[1:])
