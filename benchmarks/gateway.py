"""The gateway's doors beside LiteLLM's and FastMCP's proxies, before an upstream that is instant.

    python -m benchmarks.gateway [--rounds 5] [--only model mcp] [--venv PATH]

Ours runs on both databases, with PII guards, a policy rule, a budget and synchronous commits. The
peers have no database and no controls. They are installed into `.venv-gateway-peers`.
"""

import argparse
import asyncio
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from benchmarks.compare import ROOT, install_peers, spread
from benchmarks.loopback import Figures, Target, send_load
from benchmarks.peers.upstream import ANSWER, TOOL
from tests.support.postgres import Postgres, free_port
from tests.support.server import Site, wait_until

IN_FLIGHT = 32
CALLS_ALONE, CALLS_TOGETHER = 40, 4 * IN_FLIGHT
DIRECT = "no proxy"
PEERS = {"model": "LiteLLM", "mcp": "FastMCP"}

_SPEC = """
metadata: {{name: bench}}
models:
  provider: openai.chat
  base_url: {upstream}/v1
  default: m
  prices: {{m: {{input_per_mtok: 1, output_per_mtok: 1}}}}
guardrails: {{input: [pii.regex], tool_result: [pii.regex], output: [pii.regex]}}
policy: {{rules: [{{when: "args.key < 0", effect: deny}}]}}
budgets: {{per_run: {{max_usd: 5}}}}
tools: {{manifests: [lookup.tool.yaml]}}
tasks: {{work: {{runner: django.gateway, tools: [lookup]}}}}
"""
_LITELLM = """
model_list:
  - model_name: m
    litellm_params: {{model: openai/m, api_base: "{upstream}/v1", api_key: none}}
general_settings: {{master_key: {key}}}
"""
_FASTMCP = """
from fastmcp.server import create_proxy
create_proxy("{upstream}/mcp").run(
    "http", host="127.0.0.1", port={port}, stateless_http=True, json_response=True,
    log_level="warning", show_banner=False,
)
"""
# Without these the peers would call their makers.
_OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "FASTMCP_CHECK_FOR_UPDATES": "off"}


def _chat(number: int) -> object:
    question = f"Where is order A{number}? It should have come last week."
    return {"model": "m", "messages": [{"role": "user", "content": question}]}


def _tool_call(number: int) -> object:
    call = {"name": "lookup", "arguments": {"key": number}}
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": call}


def door_of(door: str, url: str, pid: int, key: str = "none") -> Target:
    headers = {"authorization": f"Bearer {key}"}
    if door == "model":
        return Target(f"{url}/v1/chat/completions", pid, headers, _chat, ANSWER)
    headers["accept"] = "application/json, text/event-stream"
    headers["mcp-protocol-version"] = "2025-06-18"
    return Target(f"{url}/mcp", pid, headers, _tool_call, ANSWER)


def start(stack: ExitStack, command: list[str], port: int) -> int:
    """The process's id, once it listens."""
    process = subprocess.Popen(
        command, cwd=ROOT, env=os.environ | _OFFLINE, stdout=subprocess.DEVNULL
    )
    stack.enter_context(process)
    stack.callback(process.kill)

    def is_listening() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} ended with the code {process.returncode}.")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening, f"{command[0]} to listen", seconds=600)
    return process.pid


def start_peer(stack: ExitStack, door: str, python: Path, folder: Path, upstream: str) -> Target:
    port, key = free_port(), f"sk-{os.urandom(16).hex()}"
    if door == "model":
        config = folder / "litellm.yaml"
        config.write_text(_LITELLM.format(upstream=upstream, key=key))
        options = ["--config", str(config), "--host", "127.0.0.1", "--port", str(port)]
        command = [str(python.with_name("litellm")), *options]
    else:
        command = [str(python), "-c", _FASTMCP.format(upstream=upstream, port=port)]
    return door_of(door, f"http://127.0.0.1:{port}", start(stack, command, port), key)


def start_ours(site: Site, upstream: str) -> dict[str, Target]:
    """By door."""
    tool = {
        "transport": "mcp",
        "mcp": {"url": f"{upstream}/mcp"},
        "description": TOOL["description"],
        "input_schema": TOOL["inputSchema"],
        "side_effect": "write_external",
    }
    manifest = {"metadata": {"name": "lookup"}, "spec": tool}
    (site.folder / "lookup.tool.yaml").write_text(json.dumps(manifest))
    (site.folder / "harness.yaml").write_text(_SPEC.format(upstream=upstream))
    site.run("migrate")
    key = site.add_principal("load", allow=["run"])
    server = site.serve(HARNESSWEAVER_API_RATE="10000000")
    url = f"{server.url}/gateway/bench/work"
    return {door: door_of(door, url, server.popen.pid, key) for door in PEERS}


async def measure(targets: dict[str, Target], rounds: int) -> dict[str, list[Figures]]:
    """The latency is of one call at a time, and the rest with many in flight."""
    for target in targets.values():
        await send_load(target, 1)
        await send_load(target, IN_FLIGHT, IN_FLIGHT)
    results, order = defaultdict[str, list[Figures]](list), random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(targets), len(targets)):
            alone = await send_load(targets[name], CALLS_ALONE)
            together = await send_load(targets[name], CALLS_TOGETHER, IN_FLIGHT)
            results[name].append(replace(together, median_ms=alone.median_ms))
    return results


def report(door: str, results: dict[str, list[Figures]]) -> None:
    direct, peer = results.pop(DIRECT), PEERS[door]
    added = {
        name: [own.median_ms - bare.median_ms for own, bare in zip(rounds, direct, strict=True)]
        for name, rounds in results.items()
    }
    rates = {name: [each.per_second for each in rounds] for name, rounds in results.items()}
    print(f"\nThe {door} door. The targets are half the peer's latency, and twice its calls.")
    for name in sorted(results):
        print(
            f"  {name}: adds {spread(added[name])} ms; with {IN_FLIGHT} in flight, "
            f"{spread(rates[name], 0)} calls/s at "
            f"{spread(each.cpu_ms for each in results[name])} ms of CPU"
        )
        if name != peer:
            latency, calls = (
                spread((own / other for own, other in zip(by[name], by[peer], strict=True)), 2)
                for by in (added, rates)
            )
            print(f"    {latency} of {peer}'s latency, {calls} times its calls", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--venv", type=Path, default=ROOT / ".venv-gateway-peers")
    options = parser.parse_args()
    python = install_peers(options.venv.absolute(), "requirements-gateway.txt")
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        upstream = f"http://127.0.0.1:{port}"
        pid = start(stack, [sys.executable, "-m", "benchmarks.peers.upstream", str(port)], port)
        postgres = stack.enter_context(Postgres(fsync="on"))
        ours = {
            f"ours on {name}": start_ours(stack.enter_context(Site(folder / name, url)), upstream)
            for name, url in (("SQLite", None), ("PostgreSQL", postgres.create_database()))
        }
        print(f"Median (lowest-highest) of {options.rounds} rounds, in a shuffled order.")
        for door in options.only:
            targets = {name: doors[door] for name, doors in ours.items()}
            targets[DIRECT] = door_of(door, upstream, pid)
            targets[PEERS[door]] = start_peer(stack, door, python, folder, upstream)
            report(door, asyncio.run(measure(targets, options.rounds)))
        print(f"\nLoad average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
