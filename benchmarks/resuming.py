"""What resuming a handler costs after 600 turns of a growing conversation, against 60.

    python -m benchmarks.resuming [--rounds 7]

The handler passes its whole conversation to each model call, as dictionaries, and then waits for an
approval. What is measured is the process's CPU time from that approval to the run's end, on SQLite.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time

import harnessweaver as hw
from benchmarks.compare import spread
from dashboard.bootstrap import set_up_django
from harnessweaver.testing import FakeTool, harness_for_test

_SHORT, _LONG = 60, 600
_TASK = {
    "runner": {"use": "session", "handler": "benchmarks.resuming:converse"},
    "tools": ["send"],
    "approvals": {"tools": ["send"]},
}
_SPEC = {"state": {"use": "django.store"}, "tasks": {"converse": _TASK}}


class _Model:
    def __init__(self) -> None:
        self.calls = 0

    async def generate(self, request: hw.ModelRequest, env: hw.Envelope) -> hw.ModelResponse:
        self.calls += 1
        return hw.ModelResponse(text=f"Answer {self.calls}. ".ljust(200, "a"))


async def converse(s: hw.Session, turns: int) -> str:
    messages = []
    for turn in range(turns):
        messages.append({"role": "user", "content": f"Question {turn}. ".ljust(200, "q")})
        messages.append({"role": "assistant", "content": await s.generate(messages=messages)})
    await s.tool("send")
    return "Sent."


async def _resume(harness: hw.Harness, model: _Model, turns: int) -> float:
    """In milliseconds."""
    model.calls = 0
    waiting = await harness.run("converse", turns)
    assert waiting.approval is not None, waiting.error
    before = time.process_time()
    result = await harness.approve(waiting.run_id, waiting.approval.approval_id, approver="lead")
    used = time.process_time() - before
    assert result.ok, result.error
    assert model.calls == turns
    return used * 1000


async def _measure(rounds: int) -> None:
    model = _Model()
    async with harness_for_test(_SPEC, model=model, tools=[FakeTool("send", "ok")]) as harness:
        await _resume(harness, model, _SHORT)
        short, long = [], []
        for _ in range(rounds):
            short.append(await _resume(harness, model, _SHORT))
            long.append(await _resume(harness, model, _LONG))
    ratio = statistics.median(long) / statistics.median(short)
    print(f"{_SHORT} turns {spread(short)} ms, {_LONG} turns {spread(long)} ms, ratio {ratio:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as home:
        os.environ["HARNESSWEAVER_HOME"] = home
        os.environ.pop("DATABASE_URL", None)
        set_up_django()
        from django.core.management import call_command

        call_command("migrate", verbosity=0)
        asyncio.run(_measure(rounds))


if __name__ == "__main__":
    main()
