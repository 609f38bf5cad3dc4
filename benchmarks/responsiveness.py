"""How long /healthz takes while `pii.regex` works through phone and card numbers in `serve`.

python -m benchmarks.responsiveness
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path
from typing import Any

import httpx2

from tests.support.server import Site, wait_until

_SIZES = (350_000, 1_900_000)
_SPEC = """
metadata: {name: bench}
models: {provider: scripted, replies: [Done.]}
tasks:
  patient: {guardrails: {input: [{use: pii.regex, timeout: 5m}]}}
  hurried: {guardrails: {input: [{use: pii.regex, timeout: 200ms}]}}
"""


def numbers(size: int) -> str:
    lines = (f"+44 20 7946 {n % 10_000:04}, 4111 1111 1111 1111; " for n in count())
    return "".join(islice(lines, size // 30))[:size]


def run_to_its_end(api: httpx2.Client, task: str, text: str) -> Any:
    started = api.post("runs", json={"task": task, "input": text}).raise_for_status().json()

    def ended() -> Any:
        time.sleep(0.2)
        (run,) = api.get("runs", params={"limit": 1}).json()["items"]
        return run if run["run_id"] == started["run_id"] and run["ended_at"] else None

    return wait_until(ended, seconds=600)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Site(scratch) as site:
        (spec := Path(scratch, "harness.yaml")).write_text(_SPEC)
        server = site.serve(spec)
        api = server.api(site.add_principal("clerk"))
        # The first scan loads the guard's tables.
        run_to_its_end(api, "patient", numbers(100))
        with httpx2.Client(trust_env=False) as probe, ThreadPoolExecutor(1) as clerk:
            for size, task in ((size, task) for size in _SIZES for task in ("patient", "hurried")):
                began, waits = time.perf_counter(), []
                running = clerk.submit(run_to_its_end, api, task, numbers(size))
                while not running.done():
                    answer = probe.get(f"{server.url}/healthz", timeout=600).raise_for_status()
                    waits.append(answer.elapsed.total_seconds() * 1000)
                    time.sleep(0.01)
                run = running.result()
                print(
                    f"{size:9,} bytes, {task}: {run['cause'] or run['status']} after "
                    f"{time.perf_counter() - began:.1f} s; /healthz took {max(waits):.0f} ms at "
                    f"most, {sorted(waits)[len(waits) // 2]:.0f} ms at the median, of {len(waits)}"
                )


if __name__ == "__main__":
    main()
