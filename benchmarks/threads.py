"""What the 200th turn of a thread costs, against the 10th.

python -m benchmarks.threads [--postgres]
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack

import harnessweaver as hw
from benchmarks.compare import spread
from dashboard.bootstrap import set_up_django
from harnessweaver.testing import FakeTool, harness_for_test, scripted, tool_call
from tests.support.postgres import Postgres

_THREADS = 15
_EARLY, _LATE = 10, 200
_SPEC = {
    "state": {"use": "django.store"},
    "guardrails": {
        "input": [{"use": "pii.regex", "reversible": True}],
        "output": ["secrets.scan"],
    },
    "tasks": {"chat": {"input": "str", "tools": ["lookup"]}},
}
_ANSWER = "Your order left our warehouse this morning, and should be with you on Friday. " * 4


async def _turn(harness: hw.Harness, thread: str, number: int) -> tuple[float, float]:
    """Its time and the process's CPU time, in milliseconds."""
    text = f"Where is order {number}? Write to customer{number // 10}@example.com."
    began, used = time.perf_counter(), time.process_time()
    result = await harness.run("chat", text, thread=thread)
    assert result.ok, result.error
    return (time.perf_counter() - began) * 1000, (time.process_time() - used) * 1000


async def _measure() -> None:
    rules = [{"role": "user", "reply": tool_call("lookup", order=1)}]
    lookup = FakeTool("lookup", {"status": "shipped", "items": ["lamp", "desk"] * 20})
    harness = harness_for_test(_SPEC, model=scripted(_ANSWER, rules=rules), tools=[lookup])

    async def lead_up_to(turn: int, thread: int) -> None:
        for number in range(1, turn):
            await _turn(harness, f"{turn}/{thread}", number)

    turns: dict[int, list[tuple[float, float]]] = {_EARLY: [], _LATE: []}
    await asyncio.gather(*(lead_up_to(turn, n) for turn in turns for n in range(_THREADS)))
    # Alternately, so that the machine's drift and the database's size affect both alike.
    for thread in range(_THREADS):
        for turn, taken in turns.items():
            taken.append(await _turn(harness, f"{turn}/{thread}", turn))
    for column, name in enumerate(("time", "CPU")):
        early, late = ([each[column] for each in taken] for taken in turns.values())
        ratio = statistics.median(late) / statistics.median(early)
        print(f"{name}: 10th {spread(early)} ms, 200th {spread(late)} ms, ratio {ratio:.2f}")


def main() -> None:
    with ExitStack() as stack:
        os.environ["HARNESSWEAVER_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.pop("DATABASE_URL", None)
        if "--postgres" in sys.argv:
            os.environ["DATABASE_URL"] = stack.enter_context(Postgres()).create_database()
        set_up_django()
        from django.core.management import call_command

        call_command("migrate", verbosity=0)
        asyncio.run(_measure())


if __name__ == "__main__":
    main()
