"""How long `import harnessweaver` takes, and `serve` until /readyz answers.

python -m benchmarks.startup
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2

from benchmarks.compare import spread
from harnessweaver import starters
from tests.support.server import Site

_TRIES = 7
_TIMED_IMPORT = (
    "import time; t = time.perf_counter(); import harnessweaver; print(time.perf_counter() - t)"
)


def seconds_until_ready(folder: Path) -> float:
    with Site(folder) as site, httpx2.Client(trust_env=False) as client:
        started = time.perf_counter()
        server = site.serve(starters.FOLDER / "agent")
        client.get(f"{server.url}/readyz").raise_for_status()
        return time.perf_counter() - started


def main() -> None:
    imports = [
        subprocess.check_output([sys.executable, "-c", _TIMED_IMPORT]) for _ in range(_TRIES)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        homes = [Path(scratch, str(number)) for number in range(_TRIES)]
        first = [seconds_until_ready(home) for home in homes]
        later = [seconds_until_ready(home) for home in homes]
    print(f"import harnessweaver: {spread(float(each) * 1000 for each in imports)} ms")
    print(f"serve, creating its database: {spread(first, 2)} s")
    print(f"serve, on an existing database: {spread(later, 2)} s")


if __name__ == "__main__":
    main()
