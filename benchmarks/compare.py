"""HarnessWeaver against other agent runtimes, taking turns on the same machine.

    python -m benchmarks.compare [--rounds 5] [--only w1 w4] [--storage sqlite] [--venv PATH]

The peers are installed into `.venv-peers`. `benchmarks/peers` has the workloads and each
contestant's program.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tests.support.postgres import Postgres

ROOT = Path(__file__).resolve().parents[1]
OURS = "harnessweaver"
PEERS = {
    "memory": ["langgraph-memory", "openai-agents", "pydantic-ai"],
    "sqlite": ["langgraph-sqlite", "langgraph-sqlite-delta", "dbos-sqlite-tuned"],
    "postgres": ["langgraph-postgres", "langgraph-postgres-delta", "dbos-postgres"],
}
# With 50 runs in flight, LangGraph is quicker with a saver for each.
ALSO_IN_W4 = {"postgres": ["langgraph-postgres-unshared"]}
# No runtime: a committed INSERT for each step, through Django on one thread.
FLOORS = {storage: [f"commits-alone-{storage}"] for storage in ("sqlite", "postgres")}
# Each workload's figure and its unit.
FIGURES: dict[str, tuple[Callable[[Any], float], str]] = {
    "w1": (lambda result: result["wall_ms"], "ms"),
    "w2": (lambda result: result["wall_ms"], "ms"),
    "w3": (lambda result: result["turns_200"]["wall_ms"], "ms"),
    "w4": (lambda result: result["runs_per_s"], "runs/s"),
}


def install_peers(venv: Path, requirements: str = "requirements.txt") -> Path:
    wanted = ROOT / "benchmarks/peers" / requirements
    python, stamp = venv / "bin" / "python", venv / ".installed"
    if not stamp.exists() or stamp.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", wanted], check=True)
        stamp.write_text(wanted.read_text())
    return python


def spread(values: Iterable[float], digits: int = 1) -> str:
    ordered = sorted(values)
    low, middle, high = ordered[0], statistics.median(ordered), ordered[-1]
    return f"{middle:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"


def report(workload: str, storage: str, results: dict[str, list[Any]]) -> None:
    figure, unit = FIGURES[workload]
    figures = {name: [figure(each) for each in rounds] for name, rounds in results.items()}
    ours = figures.pop(f"{OURS}-{storage}")
    choose = max if unit == "runs/s" else min
    peers = [name for name in figures if name not in FLOORS.get(storage, [])]
    best = choose(peers, key=lambda name: statistics.median(figures[name]))
    pairs = zip(ours, figures[best], strict=True)
    ratios = [own / peer if unit == "runs/s" else peer / own for own, peer in pairs]
    print(f"\n{workload} on {storage}: {spread(ratios, 2)} times as fast as {best}")
    for name, values in {OURS: ours, **figures}.items():
        line = f"  {name:<30}{spread(values):>26} {unit}"
        if workload == "w3":
            rounds = results.get(name) or results[f"{OURS}-{storage}"]
            stored = statistics.median(each["turns_200"]["stored_bytes"] for each in rounds)
            growth = [each["turns_200"]["wall_ms"] / each["turns_20"]["wall_ms"] for each in rounds]
            line += f"  {stored / 1e6:.2f} MB  ten times the turns cost {spread(growth)} times"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--storage", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--venv", type=Path, default=ROOT / ".venv-peers", help="For the peers.")
    options = parser.parse_args()
    peers_python, order = install_peers(options.venv.absolute()), random.Random(0)
    with Postgres(fsync="on") as postgres, tempfile.TemporaryDirectory() as home:

        def measure(name: str, workload: str) -> Any:
            python = sys.executable if name.startswith((OURS, "commits-alone")) else peers_python
            command = [python, "-m", "benchmarks.contestant"]
            command += ["--dsn", postgres.url(), "--workload", workload, "--contestant", name]
            env = {**os.environ, "HARNESSWEAVER_HOME": home}
            return json.loads(subprocess.check_output(command, cwd=ROOT, env=env).splitlines()[-1])

        print(f"Median (lowest-highest) of {options.rounds} rounds, in a shuffled order.")
        for workload in options.only:
            for storage in [
                each for each in options.storage if each != "memory" or workload == "w1"
            ]:
                names = [f"{OURS}-{storage}", *PEERS[storage], *FLOORS.get(storage, [])]
                names += ALSO_IN_W4.get(storage, []) if workload == "w4" else []
                results: defaultdict[str, list[Any]] = defaultdict(list)
                for _ in range(options.rounds):
                    for name in order.sample(names, len(names)):
                        results[name].append(measure(name, workload))
                report(workload, storage, results)


if __name__ == "__main__":
    main()
