"""A StateStore in one SQLite file, which several processes may share."""

import asyncio
import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from harnessweaver import Checkpoint, OnlineSample, RecordedCall, RunEvent, RunRecord, provider
from harnessweaver.errors import InternalError, StoreUnavailable
from harnessweaver.kit import (
    FORMAT_VERSION,
    JsonObject,
    ShareState,
    SpecPath,
    TotalReservation,
    TotalUse,
    TotalWindow,
    clean_text,
)
from harnessweaver.providers.builtin.stores import sqlite_totals

_Model = TypeVar("_Model", bound=BaseModel)
_Result = TypeVar("_Result")

_BUSY_SECONDS = 30.0
_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS runs (run_id TEXT PRIMARY KEY, payload TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS checkpoints (
    run_id TEXT PRIMARY KEY, approval_id TEXT, payload TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS idempotency (
    tenant TEXT, task TEXT, key TEXT, run_id TEXT NOT NULL, PRIMARY KEY (tenant, task, key));
CREATE TABLE IF NOT EXISTS events (
    run_id TEXT, seq INTEGER, payload TEXT NOT NULL, PRIMARY KEY (run_id, seq));
CREATE TABLE IF NOT EXISTS recordings (
    run_id TEXT, seq INTEGER, payload TEXT NOT NULL, PRIMARY KEY (run_id, seq));
CREATE TABLE IF NOT EXISTS samples (
    run_id TEXT PRIMARY KEY, task TEXT, at REAL NOT NULL, payload TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS threads (
    thread_id TEXT PRIMARY KEY, revision INTEGER NOT NULL, payload TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS keys (name TEXT PRIMARY KEY, secret TEXT NOT NULL);
"""
_RECORDED = """
SELECT json_array(run_id, json_extract(payload, '$.value.tenant')) FROM runs
WHERE run_id IN (SELECT run_id FROM recordings WHERE seq = 0)
    AND json_extract(payload, '$.value.engine.app') = ?
    AND (? IS NULL OR json_extract(payload, '$.value.tenant') = ?)
    AND (? IS NULL OR json_extract(payload, '$.value.task') = ?)
ORDER BY julianday(json_extract(payload, '$.value.created_at')) DESC, rowid DESC LIMIT ?
"""


class _Thread(BaseModel):
    revision: int
    value: JsonObject


class SqliteConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    path: SpecPath = Field(default=Path(".harness/state.sqlite3"), validate_default=True)


@provider(port="StateStore", name="sqlite", config=SqliteConfig)
class SqliteStore:
    """Each method is one call on the store's thread, so no transaction is ever left open."""

    def __init__(self, config: SqliteConfig) -> None:
        self._path = config.path
        # One thread owns the connection.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="harnessweaver-sqlite")
        self._connection: sqlite3.Connection | None = None

    async def put_run(self, record: RunRecord) -> None:
        await self._run("REPLACE INTO runs VALUES (?, ?)", record.run_id, record)

    async def get_run(self, run_id: str) -> RunRecord | None:
        found = await self._read(RunRecord, "runs WHERE run_id = ?", run_id)
        return found[0] if found else None

    async def put_checkpoint(self, checkpoint: Checkpoint) -> None:
        sql = "REPLACE INTO checkpoints VALUES (?, ?, ?)"
        await self._run(sql, checkpoint.run_id, _awaited(checkpoint), checkpoint)

    async def get_checkpoint(self, run_id: str) -> Checkpoint | None:
        found = await self._read(Checkpoint, "checkpoints WHERE run_id = ?", run_id)
        return found[0] if found else None

    async def delete_checkpoint(self, run_id: str) -> None:
        await self._run("DELETE FROM checkpoints WHERE run_id = ?", run_id)

    async def claim_approval(self, checkpoint: Checkpoint, approval_id: str) -> bool:
        sql = (
            "UPDATE checkpoints SET approval_id = ?, payload = ? "
            "WHERE run_id = ? AND approval_id = ? RETURNING 1"
        )
        changed = await self._run(
            sql, _awaited(checkpoint), checkpoint, checkpoint.run_id, approval_id
        )
        return bool(changed)

    async def claim_idempotency(self, tenant: str, task: str, key: str, run_id: str) -> str:
        sql = (
            "INSERT INTO idempotency VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET run_id = run_id RETURNING run_id"
        )
        (owner,) = await self._run(sql, tenant, task, key, run_id)
        return str(owner)

    async def append_event(self, event: RunEvent) -> None:
        await self._run("REPLACE INTO events VALUES (?, ?, ?)", event.run_id, event.seq, event)

    async def events(self, run_id: str) -> list[RunEvent]:
        return await self._read(RunEvent, "events WHERE run_id = ? ORDER BY seq", run_id)

    async def append_recording(self, call: RecordedCall) -> None:
        await self._run("REPLACE INTO recordings VALUES (?, ?, ?)", call.run_id, call.seq, call)

    async def recording(self, run_id: str) -> list[RecordedCall]:
        return await self._read(RecordedCall, "recordings WHERE run_id = ? ORDER BY seq", run_id)

    async def recorded_runs(
        self, app: str, *, limit: int, tenant: str | None = None, task: str | None = None
    ) -> list[tuple[str, str]]:
        found = await self._run(_RECORDED, app, tenant, tenant, task, task, limit)
        return [(run_id, its_tenant) for run_id, its_tenant in map(json.loads, found)]

    async def put_sample(self, sample: OnlineSample) -> None:
        sql = "REPLACE INTO samples VALUES (?, ?, ?, ?)"
        await self._run(sql, sample.run_id, sample.task, sample.at.timestamp(), sample)

    async def samples(self, task: str | None = None) -> list[OnlineSample]:
        source = "samples WHERE ? IS NULL OR task = ? ORDER BY at, rowid"
        return await self._read(OnlineSample, source, task, task)

    async def get_thread(self, thread_id: str) -> tuple[int, JsonObject] | None:
        found = await self._read(_Thread, "threads WHERE thread_id = ?", thread_id)
        return (found[0].revision, found[0].value) if found else None

    async def put_thread(self, thread_id: str, revision: int, value: JsonObject) -> bool:
        sql = (
            "INSERT INTO threads VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET "
            "revision = excluded.revision, payload = excluded.payload "
            "WHERE revision = excluded.revision - 1 RETURNING 1"
        )
        thread = _Thread(revision=revision, value=value)
        return bool(await self._run(sql, thread_id, revision, thread))

    async def fingerprint_key(self) -> str:
        sql = (
            "INSERT INTO keys VALUES ('fingerprints', ?) "
            "ON CONFLICT DO UPDATE SET secret = secret RETURNING secret"
        )
        (key,) = await self._run(sql, secrets.token_hex(32))
        return str(key)

    async def use_of_totals(self, windows: Sequence[TotalWindow], key: str) -> Sequence[TotalUse]:
        return await self._call(lambda connection: sqlite_totals.use(connection, windows, key))

    async def reserve_totals(self, reservation: TotalReservation) -> Sequence[TotalUse]:
        return await self._call(lambda connection: sqlite_totals.reserve(connection, reservation))

    async def settle_shares(self, states: Mapping[str, ShareState]) -> None:
        await self._call(lambda connection: sqlite_totals.settle(connection, states))

    async def aclose(self) -> None:
        """The store connects again if it is used after this."""
        await asyncio.get_running_loop().run_in_executor(self._thread, self._disconnect)

    async def _read(self, model: type[_Model], source: str, *values: object) -> list[_Model]:
        payloads = list(map(json.loads, await self._run(f"SELECT payload FROM {source}", *values)))
        if any(payload["format"] > FORMAT_VERSION for payload in payloads):
            raise InternalError(
                f"{self._path} was written by a newer HarnessWeaver. Upgrade this one to read it."
            )
        return [model.model_validate(payload["value"]) for payload in payloads]

    async def _run(self, sql: str, *values: object) -> list[Any]:
        """The first column of each row."""
        row = [_column(value) for value in values]
        return await self._call(lambda connection: [r[0] for r in connection.execute(sql, row)])

    async def _call(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._thread, lambda: work(self._connected())
            )
        except (sqlite3.DatabaseError, OSError) as error:
            raise StoreUnavailable(
                f"The SQLite store {self._path} can't be used: {error}. Check state.path."
            ) from None

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = _connect(self._path)
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _connect(path: Path) -> sqlite3.Connection:
    in_memory = path.name == ":memory:"
    # Closing any handle on the file drops this process's locks on it, so one that exists is left
    # unopened. It holds users' inputs: only its owner may read it.
    if not in_memory and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    give_up = time.monotonic() + _BUSY_SECONDS
    while True:
        connection = sqlite3.connect(
            path.name if in_memory else path,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            connection.executescript(_SET_UP + sqlite_totals.SET_UP)
        except sqlite3.Error as error:
            connection.close()
            # Switching a new file to WAL doesn't wait for other processes as other statements do.
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
        else:
            return connection


def _awaited(checkpoint: Checkpoint) -> str | None:
    return checkpoint.approval.approval_id if checkpoint.approval else None


def _column(value: object) -> object:
    if isinstance(value, BaseModel):
        return json.dumps({"format": FORMAT_VERSION, "value": value.model_dump(mode="json")})
    return clean_text(value) if isinstance(value, str) else value
