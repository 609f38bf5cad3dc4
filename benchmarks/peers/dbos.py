"""The script as a DBOS workflow."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dbos import DBOS, DBOSConfig
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL

from benchmarks.peers.script import Approve, Contestant, Json, Script
from benchmarks.peers.storage import Store, durability_queries


@asynccontextmanager
async def contestant(
    script: Script, store: Store, tuned: bool = False
) -> AsyncIterator[Contestant]:
    """Defaults throughout; `tuned` means SQLite in WAL mode, polled every 10 ms."""

    if store.dsn:
        dsn: Json = conninfo_to_dict(store.dsn)
        parts = (dsn.get(key) for key in ("user", "password", "host", "port", "dbname"))
        url = URL.create("postgresql", *parts).render_as_string(hide_password=False)
    else:
        url = f"sqlite:///{store.path}"
    poll_s = 0.01 if tuned else 1.0
    if tuned:
        store.query("PRAGMA journal_mode=WAL")
    config: DBOSConfig = {
        "name": "peers",
        "system_database_url": url,
        "application_version": "1",
        "enable_otlp": False,
        "log_level": "ERROR",
        "notification_listener_polling_interval_sec": poll_s,
    }
    instance = DBOS(config=config)
    at_gate = asyncio.Event()

    @DBOS.step()
    async def model_step(messages: list[Json]) -> Json:
        turn = len(messages) // 2
        text, wants_tool = await script.model(turn)
        calls = [{"name": "lookup", "args": {"key": turn}, "id": f"call_{turn}"}]
        return {"role": "assistant", "content": text, "calls": calls if wants_tool else []}

    @DBOS.step()
    async def tool_step(call: Json) -> Json:
        return {"role": "tool", "content": await script.tool(), "id": call["id"]}

    @DBOS.workflow()
    async def agent(prompt: str, gated: bool) -> str:
        messages: list[Json] = [{"role": "user", "content": prompt}]
        while True:
            reply = await model_step(messages)
            if not reply["calls"]:
                return str(reply["content"])
            if gated:
                at_gate.set()
                if not await DBOS.recv_async("approval", timeout_seconds=60):
                    raise TimeoutError("no approval")
            messages += [reply, await tool_step(reply["calls"][0])]

    async def run() -> None:
        await agent(script.text(), False)

    async def suspend() -> Approve:
        at_gate.clear()
        handle = await DBOS.start_workflow_async(agent, script.text(), True)
        await at_gate.wait()

        async def approve() -> None:
            await DBOS.send_async(handle.workflow_id, True, "approval")
            await handle.get_result()

        return approve

    DBOS.launch()
    try:
        # DBOS has no public way to reach its own connection. Its version is pinned.
        with instance._sys_db.engine.connect() as conn:
            queries = durability_queries(store)
            settings = {key: conn.exec_driver_sql(sql).scalar() for key, sql in queries.items()}
        yield Contestant(run, suspend, settings, poll_s if store.path else 0.0)
    finally:
        await asyncio.to_thread(DBOS.destroy)
