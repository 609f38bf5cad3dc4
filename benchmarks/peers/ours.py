"""The script in HarnessWeaver, with its controls on."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

import harnessweaver as hw
from benchmarks.peers.script import Approve, Contestant, Script
from benchmarks.peers.storage import Store, durability_queries
from harnessweaver.engine import Overrides, Runtime
from harnessweaver.spec import spec_from_mapping
from harnessweaver.spec.model.manifest import ToolManifest

_PII = [{"id": "pii", "use": "pii.regex"}]
_TASK = {"runner": {"use": "direct", "max_steps": 1000}, "tools": ["lookup"]}
_SPEC = {
    "models": {"default": "m", "prices": {"m": {"input_per_mtok": 1, "output_per_mtok": 1}}},
    "guardrails": {"input": _PII, "tool_result": _PII, "output": _PII},
    "policy": {"rules": [{"when": "tool.name == 'lookup' && args.key > 5000", "effect": "deny"}]},
    "budgets": {"per_run": {"max_usd": 5, "max_tool_calls": 1000, "deadline": "5m"}},
    "tasks": {"plain": _TASK, "gated": {**_TASK, "approvals": {"tools": ["lookup"]}}},
}
_LOOKUP = {
    "metadata": {"name": "lookup"},
    "spec": {
        "side_effect": "write_external",
        "input_schema": {"type": "object", "properties": {"key": {"type": "integer"}}},
    },
}


class ScriptedModel:
    def __init__(self, script: Script) -> None:
        self._script = script

    async def generate(self, request: hw.ModelRequest, env: hw.Envelope) -> hw.ModelResponse:
        turn = len(request.messages) // 2
        text, wants_tool = await self._script.model(turn)
        call = hw.ToolCall(id=f"call_{turn}", name="lookup", arguments={"key": turn})
        usage = hw.Usage(input_tokens=1, output_tokens=1)
        return hw.ModelResponse(text=text, tool_calls=(call,) if wants_tool else (), usage=usage)


def _prepare_database(store: Store) -> dict[str, object]:
    """Point Django at the script's scratch database. Returns its durability settings."""
    if store.dsn:
        url = "postgres://{user}:{password}@{host}:{port}/{dbname}"
        os.environ["DATABASE_URL"] = url.format(**conninfo_to_dict(store.dsn))
    else:
        os.environ["HARNESSWEAVER_HOME"] = str(Path(store.path).parent)
        store.path = str(Path(store.path).with_name("db.sqlite3"))
    from dashboard.bootstrap import set_up_django

    set_up_django()
    from django.core.management import call_command
    from django.db import connection

    call_command("migrate", verbosity=0)
    settings = {}
    with connection.cursor() as cursor:
        for name, query in durability_queries(store).items():
            cursor.execute(query)
            settings[name] = cursor.fetchone()[0]
    connection.close()
    return settings


@asynccontextmanager
async def contestant(script: Script, store: Store) -> AsyncIterator[Contestant]:
    durable = bool(store.dsn or store.path)
    settings = await asyncio.to_thread(_prepare_database, store) if durable else {}

    async def lookup(key: int) -> str:
        return str(await script.tool())

    state = {"use": "django.store" if durable else "memory"}
    spec = spec_from_mapping(_SPEC | {"state": state}, tools=[ToolManifest(**_LOOKUP)])
    overrides = Overrides(model=ScriptedModel(script), tools={"lookup": lookup})
    async with hw.Harness(Runtime(spec, overrides=overrides)) as harness:

        async def run() -> None:
            _require(await harness.run("plain", script.text()), hw.RunStatus.COMPLETED)

        async def suspend() -> Approve:
            waiting = await harness.run("gated", script.text())
            _require(waiting, hw.RunStatus.AWAITING_APPROVAL)
            ids = (waiting.run_id, waiting.approvals[0].approval_id)

            async def approve() -> None:
                _require(await harness.approve(*ids, approver="lead"), hw.RunStatus.COMPLETED)

            return approve

        yield Contestant(run, suspend, settings)


def _require(result: hw.RunResult, status: hw.RunStatus) -> None:
    if result.status != status:
        raise RuntimeError(f"The run is {result.status}, not {status}: {result.error}")
