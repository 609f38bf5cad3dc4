"""A draft profile tried on 1,000 recorded five-step runs, from django.store on a scratch SQLite."""

import asyncio
import os
import tempfile
import time

from harnessweaver import Envelope, Harness, ModelRequest, ModelResponse, ToolCall
from harnessweaver.contract.durable import ListsRecordings
from harnessweaver.contract.governance import StoredProfile, StoredProfiles
from harnessweaver.engine import Overrides, Runtime
from harnessweaver.evals.replay import Replayer
from harnessweaver.evals.whatif import VERDICT_WORDS, judge_all, tally
from harnessweaver.spec import spec_from_mapping
from harnessweaver.testing import FakeTool

RUNS, STEPS, AT_ONCE = 1_000, 5, 50
_SPEC = {
    "extends": ["profile://agent"],
    "guardrails": {"input": [{"use": "pii.regex"}]},
    "state": {"use": "django.store", "record": True},
    "tasks": {"refund": {"tools": ["look", "pay"]}},
}
# Of the amounts 0 to 999, it blocks a tenth and holds a fifth.
_DRAFT = """
policy:
  rules:
    - {id: cap, when: "tool.name == 'pay' && args.usd >= 900", effect: deny}
    - {id: ask, when: "tool.name == 'pay' && args.usd >= 700", effect: require_approval}
"""


class _Model:
    """A step is an answer with its tool call. The last one pays, and a closing answer follows."""

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        step = sum(message.role == "tool" for message in request.messages) + 1
        if step > STEPS:
            return ModelResponse(text="The refund is on its way.")
        name = "pay" if step == STEPS else "look"
        arguments = {"usd": env.attributes["usd"], "step": step}
        return ModelResponse(tool_calls=(ToolCall(id=f"c{step}", name=name, arguments=arguments),))


async def _measure() -> None:
    tools = [
        FakeTool("look", {"item": "Standing desk", "total_usd": 1249}, side_effect="read"),
        FakeTool("pay", {"refund_id": "R1"}, side_effect="write_external"),
    ]
    spec = spec_from_mapping(_SPEC, tools=[tool.manifest() for tool in tools])
    overrides = Overrides(model=_Model(), tools={tool.name: tool.handler() for tool in tools})
    runtime = Runtime(spec, overrides=overrides)
    harness, store = Harness(runtime), runtime.state
    assert isinstance(store, ListsRecordings)
    for first in range(0, RUNS, AT_ONCE):
        await asyncio.gather(
            *(
                harness.run("refund", "Refund my desk, please.", attributes={"usd": usd})
                for usd in range(first, first + AT_ONCE)
            )
        )
    started, cpu_started = time.perf_counter(), time.process_time()
    drafted = spec.with_stored(StoredProfiles(tenant=StoredProfile("draft", "1.0.0", _DRAFT)))
    run_ids = [run_id for run_id, _ in await store.recorded_runs(runtime.app, limit=RUNS)]
    judging = judge_all(runtime.store, run_ids, Replayer(runtime, drafted), Replayer(runtime, spec))
    groups = tally([outcome async for outcome in judging])
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    print(f"{len(run_ids):,} runs replayed in {seconds:.1f} s ({cpu_seconds:.1f} s of CPU)")
    for verdict, group in groups.items():
        print(f"{len(group):>6} {VERDICT_WORDS[verdict]}")
    await harness.aclose()


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("DATABASE_URL", None)
        os.environ["HARNESSWEAVER_HOME"] = home
        asyncio.run(_measure())


if __name__ == "__main__":
    main()
