"""Takes generated handlers and workflows through waits, kills, retries and deploys.

    python -m benchmarks.never_twice [--cases 100000] [--first 0] [--jobs 1]
    python -m benchmarks.never_twice --explain SEED

A case's seed decides its code, its faults and its timing, though a rare case plays out differently
from one run to the next. It exits with 1 if it finds a fault, or if 1 in 100 of the runs without a
changed write asks a needless question.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from tests.never_twice.checks import MOST_NEEDLESS, Tally, tally_of
from tests.never_twice.generating import generate
from tests.never_twice.shrinking import explain

_BATCH = 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="The first seed.")
    parser.add_argument("--jobs", type=int, default=1, help="How many processes share the work.")
    parser.add_argument("--explain", type=int, metavar="SEED", help="Shrink and print one case.")
    options = parser.parse_args()
    if options.explain is not None:
        print(explain(generate(options.explain)))
        return
    seeds, started = range(options.first, options.first + options.cases), time.monotonic()
    batches = [seeds[at : at + _BATCH] for at in range(0, len(seeds), _BATCH)]
    tally = Tally()
    with ProcessPoolExecutor(options.jobs) as pool:
        for batch in pool.map(tally_of, batches):
            tally += batch
            found = {fault: seeds for fault, seeds in batch.faults.items() if seeds}
            so_far = f"{tally.seen['cases']} cases, {len(tally.needless)} needless questions"
            print(so_far, found or "", file=sys.stderr)
    for name, count in sorted(tally.seen.items()):
        print(f"{count:7} {name}")
    print()
    needless = f"needless questions ({tally.needless_share:.2%})"
    for name, found in {**tally.faults, needless: tally.needless}.items():
        print(f"{len(found):7} {name}", *found[:8])
    print(f"\n{time.monotonic() - started:.0f} s")
    sys.exit(any(tally.faults.values()) or tally.needless_share >= MOST_NEEDLESS)


if __name__ == "__main__":
    main()
