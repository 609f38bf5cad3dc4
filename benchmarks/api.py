"""The server's CPU for an API request that starts or reads a run, on PostgreSQL.

    python -m benchmarks.api [--rounds 5] [--against CHECKOUT]

With `--against`, another checkout's server takes turns with this one's, on the same libraries. No
worker runs meanwhile. The run that is read has ended, and made five model calls and four writes.
"""

import argparse
import asyncio
import random
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from benchmarks.compare import ROOT, spread
from benchmarks.loopback import Target, send_load
from tests.support.postgres import Postgres
from tests.support.server import Site, wait_until

CALLS = 100
OURS = "this checkout"

_SPEC = """
metadata: {name: bench}
models:
  provider: scripted
  default: m
  replies:
    - &call {tool_calls: [{name: lookup, arguments: {key: 1}}]}
    - *call
    - *call
    - *call
    - Done.
guardrails: {input: [pii.regex], tool_result: [pii.regex], output: [pii.regex]}
tools: {manifests: [lookup.tool.yaml]}
tasks: {work: {tools: [lookup]}}
"""
_MANIFEST = """
metadata: {name: lookup}
spec: {handler: "benchmarks.service:lookup", side_effect: write_external}
"""


def start(site: Site) -> dict[str, Target]:
    (site.folder / "harness.yaml").write_text(_SPEC)
    (site.folder / "lookup.tool.yaml").write_text(_MANIFEST)
    site.run("migrate")
    key, worker = site.add_principal("load"), site.worker()
    server = site.serve(HARNESSWEAVER_API_RATE="10000000")
    api, asked = server.api(key), {"task": "work", "input": "Where is order A1042?"}
    run_id = api.post("runs", json=asked).raise_for_status().json()["run_id"]
    wait_until(lambda: api.get(f"runs/{run_id}").json()["status"] == "completed", "the run's end")
    worker.stop()
    runs, pid = f"{server.url}/api/v1/runs", server.popen.pid
    headers = {"authorization": f"Bearer {key}"}
    return {
        "start a run": Target(runs, pid, headers, lambda _: asked, "pending"),
        "poll it, with trace=false": Target(
            f"{runs}/{run_id}?trace=false", pid, headers, None, "completed"
        ),
        "read it whole": Target(f"{runs}/{run_id}", pid, headers, None, "completed"),
    }


async def measure(request: str, targets: dict[str, Target], rounds: int) -> None:
    for target in targets.values():
        await send_load(target, 20)
    cpu, order = defaultdict[str, list[float]](list), random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(targets), len(targets)):
            cpu[name].append((await send_load(targets[name], CALLS)).cpu_ms)
    print(f"{request}: {spread(cpu[OURS])} ms", flush=True)
    for name in cpu.keys() - {OURS}:
        ratios = (own / other for own, other in zip(cpu[OURS], cpu[name], strict=True))
        print(f"  {spread(ratios, 2)} of the {spread(cpu[name])} ms in {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    checkouts = {OURS: ROOT}
    if options.against:
        checkouts[str(options.against)] = options.against.resolve(strict=True)
    with ExitStack() as stack:
        postgres, servers = stack.enter_context(Postgres(fsync="on")), {}
        for name, checkout in checkouts.items():
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            site = Site(folder, postgres.create_database(), PYTHONPATH=str(checkout))
            servers[name] = start(stack.enter_context(site))
        print(f"The server's CPU. Median (lowest-highest) of {options.rounds} rounds.")
        for request in servers[OURS]:
            targets = {name: each[request] for name, each in servers.items()}
            asyncio.run(measure(request, targets, options.rounds))


if __name__ == "__main__":
    main()
