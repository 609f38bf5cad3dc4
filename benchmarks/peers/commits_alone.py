"""No runtime: one committed INSERT for the start, each step and the end, through Django."""

import asyncio
import itertools
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

import django
from django.conf import settings
from django.db import connection
from psycopg.conninfo import conninfo_to_dict

from benchmarks.peers.script import Approve, Contestant, Json, Script
from benchmarks.peers.storage import Store, durability_queries

CREATE = "CREATE TABLE step (run text, seq integer, body text, PRIMARY KEY (run, seq))"
INSERT = "INSERT INTO step (run, seq, body) VALUES (%s, %s, %s)"


def committing_each_step(
    script: Script, commit: Callable[[str, int, str], Awaitable[object]], settings: Json
) -> Contestant:
    async def begin() -> Callable[[str], Awaitable[object]]:
        run_id, seq = uuid.uuid4().hex, itertools.count()

        def log(body: str) -> Awaitable[object]:
            return commit(run_id, next(seq), body)

        await log(script.text())
        await log((await script.model(0))[0])
        return log

    async def finish(log: Callable[[str], Awaitable[object]]) -> None:
        for turn in range(1, script.tool_turns + 1):
            await log(await script.tool())
            await log((await script.model(turn))[0])
        await log("done")

    async def run() -> None:
        await finish(await begin())

    async def suspend() -> Approve:
        log = await begin()
        await log("suspended")

        async def approve() -> None:
            await log("approved")
            await finish(log)

        return approve

    return Contestant(run, suspend, settings)


@asynccontextmanager
async def contestant(script: Script, store: Store) -> AsyncIterator[Contestant]:
    database: Json
    if store.dsn:
        options = conninfo_to_dict(store.dsn)
        name = options.pop("dbname")
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": name, "OPTIONS": options}
    else:
        store.query("PRAGMA journal_mode=WAL")
        database = {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": store.path,
            "OPTIONS": {
                "init_command": "PRAGMA synchronous=FULL",
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
            },
        }
    settings.configure(DATABASES={"default": database}, DEBUG=False)
    django.setup()

    def prepare() -> Json:
        with connection.cursor() as cursor:
            cursor.execute(CREATE)
            queries = durability_queries(store)
            return {key: cursor.execute(sql).fetchone()[0] for key, sql in queries.items()}

    def insert(*row: object) -> None:
        with connection.cursor() as cursor:
            cursor.execute(INSERT, row)

    with ThreadPoolExecutor(1) as thread:
        on_thread = partial(asyncio.get_running_loop().run_in_executor, thread)
        yield committing_each_step(script, partial(on_thread, insert), await on_thread(prepare))
