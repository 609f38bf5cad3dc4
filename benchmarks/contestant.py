"""Measures one runtime on one workload, and prints the result as a line of JSON.

    python -m benchmarks.contestant --workload w1 --contestant harnessweaver-sqlite

A peer needs the Python of the peers' environment, which `benchmarks.compare` makes. SQLite files
go in a temporary folder, so TMPDIR must be on a real disk.
"""

import argparse
import asyncio
import json
import os
from importlib import import_module

from benchmarks.peers.script import Json, Script
from benchmarks.peers.storage import Store, scratch_store
from benchmarks.peers.workloads import WORKLOADS

# Each contestant's module in `benchmarks.peers`, and its options. Its name gives its storage.
CONTESTANTS: dict[str, tuple[str, Json]] = {
    "harnessweaver-memory": ("ours", {}),
    "harnessweaver-sqlite": ("ours", {}),
    "harnessweaver-postgres": ("ours", {}),
    "langgraph-memory": ("langgraph", {}),
    "langgraph-sqlite": ("langgraph", {}),
    "langgraph-sqlite-delta": ("langgraph", {"delta": True}),
    "langgraph-postgres": ("langgraph", {}),
    "langgraph-postgres-delta": ("langgraph", {"delta": True}),
    "langgraph-postgres-unshared": ("langgraph", {"saver_per_run": True}),
    "dbos-sqlite": ("dbos", {}),
    "dbos-sqlite-tuned": ("dbos", {"tuned": True}),
    "dbos-postgres": ("dbos", {}),
    "pydantic-ai": ("pydantic_ai", {}),
    "openai-agents": ("openai_agents", {}),
    "commits-alone-sqlite": ("commits_alone", {}),
    "commits-alone-postgres": ("commits_alone", {}),
}
NO_TELEMETRY = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
}


async def measure(name: str, workload: str, store: Store, runs: int) -> Json:
    module, options = CONTESTANTS[name]
    # Only this one is imported, since we and the peers are installed in different environments.
    set_up = import_module(f"benchmarks.peers.{module}").contestant
    script = Script()
    async with set_up(script, store, **options) as contestant:
        result = await WORKLOADS[workload](contestant, script, store, runs)
        return {"contestant": name, "workload": workload, "settings": contestant.settings, **result}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--workload", required=True, choices=WORKLOADS)
    parser.add_argument("--contestant", required=True, choices=CONTESTANTS)
    parser.add_argument("--dsn", default="", help="A PostgreSQL in which to make a database.")
    parser.add_argument("--runs", type=int, default=0, help="By default, the workload decides.")
    options = parser.parse_args()
    if "postgres" in options.contestant and not options.dsn:
        parser.error(f"{options.contestant} needs --dsn.")
    os.environ.update(NO_TELEMETRY)
    with scratch_store(options.contestant, options.dsn) as store:
        result = asyncio.run(measure(options.contestant, options.workload, store, options.runs))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
