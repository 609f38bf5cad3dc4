"""The whole service on PostgreSQL: HTTP, the queue, one worker, and a model that takes 500 ms.

    python -m benchmarks.service [--in-flight 1 50 500] [--against CHECKOUT]

A run is 5 model calls and 4 tool calls, so the model accounts for 2.5 s of it. What we add is the
rest of the time from sending the request to the run's end. With `--against`, another checkout is
measured next, on the same libraries.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import psycopg

from tests.support.postgres import Postgres
from tests.support.server import REPO, Site

MODEL_SECONDS = 0.5
TOOL_TURNS = 4
_MODEL_TIME = MODEL_SECONDS * (TOOL_TURNS + 1)
# Each client starts its next run as soon as its last has ended.
_RUNS_PER_CLIENT = 3
_USED = """
    SELECT pg_current_wal_lsn() - '0/0', txid_current(), ARRAY(SELECT pid FROM pg_stat_activity)
"""

_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
_SPEC = """
metadata: {{name: bench}}
models:
  provider: openai.chat
  base_url: http://127.0.0.1:{port}/v1
  default: m
  prices: {{m: {{input_per_mtok: 1, output_per_mtok: 1}}}}
guardrails: {{input: [pii.regex], tool_result: [pii.regex], output: [pii.regex]}}
policy: {{rules: [{{when: "args.key > 5000", effect: deny}}]}}
budgets: {{per_run: {{max_usd: 5}}}}
tools: {{manifests: [lookup.tool.yaml]}}
tasks: {{work: {{tools: [lookup]}}}}
"""
_MANIFEST = """
metadata: {name: lookup}
spec: {handler: "benchmarks.service:lookup", side_effect: write_external}
"""


async def lookup(key: int) -> str:
    return "found " * 33


class SlowModel:
    """OpenAI's chat API, as little of it as it takes, so that it uses little of the machine."""

    def __init__(self) -> None:
        self.answered: dict[str, asyncio.Event] = {}
        self.calls = 0

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                length = re.search(
                    rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n")
                )
                request = json.loads(await reader.readexactly(int(length[1]) if length else 0))
                await asyncio.sleep(MODEL_SECONDS)
                body = json.dumps(self._answer(request["messages"])).encode()
                writer.write(_HEAD % len(body) + body)
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            writer.close()

    def _answer(self, messages: list[dict[str, str]]) -> object:
        self.calls += 1
        turn = len(messages) // 2
        function = {"name": "lookup", "arguments": json.dumps({"key": turn})}
        calls = [{"id": f"call_{turn}", "type": "function", "function": function}]
        if turn == TOOL_TURNS:
            calls = []
            self.answered[messages[0]["content"]].set()
        message = {"role": "assistant", "content": "words " * 33, "tool_calls": calls}
        usage = {"prompt_tokens": 1, "completion_tokens": 1}
        return {"model": "m", "choices": [{"message": message}], "usage": usage}


async def send_load(
    url: str, key: str, model: SlowModel, clients: int, runs: int
) -> dict[str, float]:
    """When each run was asked for."""
    asked: dict[str, float] = {}
    tickets = iter(range(runs))
    headers = {"Authorization": f"Bearer {key}"}
    senders = asyncio.Semaphore(20)

    async def client(number: int) -> None:
        await asyncio.sleep(_MODEL_TIME * number / clients)
        for ticket in tickets:
            name = f"run {ticket} of {runs}"
            model.answered[name] = asyncio.Event()
            at = time.time()
            async with senders:
                reply = await http.post(f"{url}/api/v1/runs", json={"task": "work", "input": name})
            asked[reply.raise_for_status().json()["run_id"]] = at
            await model.answered[name].wait()

    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        asyncio.timeout(300),
    ):
        await asyncio.gather(*map(client, range(clients)))
    return asked


async def ends_of(database: str, run_ids: list[str]) -> dict[str, float]:
    query = "SELECT run_id, ended_at FROM runs_run WHERE run_id = ANY(%s) AND status = 'completed'"
    async with (
        asyncio.timeout(60),
        await psycopg.AsyncConnection.connect(database, autocommit=True) as db,
    ):
        while len(rows := await (await db.execute(query, [run_ids])).fetchall()) < len(run_ids):  # noqa: ASYNC110
            await asyncio.sleep(0.2)
    return {run_id: ended.timestamp() for run_id, ended in rows}


def peak_megabytes(pid: int) -> float:
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) / 1024 if peak else float("nan")


def cpu_ms(pids: list[int]) -> float:
    """Of those that are still alive, with their children that have ended."""
    ticks = 0
    for pid in pids:
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks * 1000 / os.sysconf("SC_CLK_TCK")


def used_so_far(database: str, worker: int, server: int) -> dict[str, float]:
    with psycopg.connect(database) as db:
        ((wal, transactions, backends),) = db.execute(_USED).fetchall()
        # The postmaster accounts for the backends that have gone.
        status = Path(f"/proc/{db.info.backend_pid}/status").read_text()
        postmaster = map(int, re.findall(r"PPid:\s*(\d+)", status))
        return {
            "ms of the worker's CPU": cpu_ms([worker]),
            "ms of the server's": cpu_ms([server]),
            "ms of PostgreSQL's": cpu_ms([*backends, *postmaster]),
            "writing transactions": transactions,
            "KB of WAL": float(wal) / 1000,
        }


async def measure(site: Site, database: str, loads: list[int]) -> None:
    model = SlowModel()
    listener = await asyncio.start_server(model.handle, "127.0.0.1", 0, backlog=1024)
    (site.folder / "harness.yaml").write_text(
        _SPEC.format(port=listener.sockets[0].getsockname()[1])
    )
    (site.folder / "lookup.tool.yaml").write_text(_MANIFEST)
    site.run("migrate")
    key, server, worker = site.add_principal("load"), site.serve(), site.worker()
    await ends_of(database, list(await send_load(server.url, key, model, 10, 10)))
    for clients in loads:
        model.calls, runs = 0, clients * _RUNS_PER_CLIENT
        before = used_so_far(database, worker.popen.pid, server.popen.pid)
        asked = await send_load(server.url, key, model, clients, runs)
        ends = await ends_of(database, list(asked))
        if model.calls != runs * (TOOL_TURNS + 1):
            raise RuntimeError(f"{runs} runs made {model.calls} model calls.")
        added = sorted((ends[run] - at - _MODEL_TIME) * 1000 for run, at in asked.items())
        rate = runs / (max(ends.values()) - min(asked.values()))
        print(
            f"{clients} in flight: {rate:.1f} runs/s; added to a run's {_MODEL_TIME} s: "
            f"p50 {statistics.median(added):.0f} ms, p99 {added[int(runs * 0.99)]:.0f} ms; "
            f"peak memory: worker {peak_megabytes(worker.popen.pid):.0f} MB, "
            f"server {peak_megabytes(server.popen.pid):.0f} MB",
        )
        after = used_so_far(database, worker.popen.pid, server.popen.pid)
        costs = (f"{(after[name] - before[name]) / runs:.1f} {name}" for name in after)
        print(f"  a run takes {', '.join(costs)}", flush=True)
    listener.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--in-flight", nargs="+", type=int, default=[1, 50, 500])
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    for checkout in filter(None, [REPO, options.against]):
        print(checkout)
        with Postgres(fsync="on") as postgres, tempfile.TemporaryDirectory() as folder:
            database, path = postgres.create_database(), checkout.resolve(strict=True)
            with Site(folder, database, PYTHONPATH=str(path)) as site:
                asyncio.run(measure(site, database, options.in_flight))


if __name__ == "__main__":
    main()
