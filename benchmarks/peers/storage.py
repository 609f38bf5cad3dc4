"""A scratch database for one measurement. On PostgreSQL the role needs CREATEDB."""

import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo


@dataclass
class Store:
    """Scratch storage: a PostgreSQL DSN, a SQLite path, or neither."""

    dsn: str = ""
    path: str = ""

    def query(self, sql: str) -> list[Any]:
        """The first column of a query, on a connection of its own."""
        if self.path:
            with closing(sqlite3.connect(self.path, timeout=30)) as lite:
                return [row[0] for row in lite.execute(sql)]

        with psycopg.connect(self.dsn, autocommit=True) as conn:
            return [row[0] for row in conn.execute(sql)]

    def stored_bytes(self) -> int:
        """Size of tables and indexes, without the write-ahead log."""
        if self.path:
            sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        elif self.dsn:
            sql = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        else:
            return 0
        return int(self.query(sql)[0])

    def server_cpu(self) -> dict[int, float]:
        """CPU seconds of each PostgreSQL process; empty unless local and on Linux."""
        if not self.dsn:
            return {}
        seconds = {}
        for pid in self.query("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"):
            try:
                if Path(f"/proc/{pid}/comm").read_text().strip() == "postgres":
                    seconds[pid] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
            except OSError:
                continue
        return seconds


@contextmanager
def scratch_store(name: str, dsn: str) -> Iterator[Store]:
    if "sqlite" in name:
        with tempfile.TemporaryDirectory(prefix="peers-") as folder:
            yield Store(path=str(Path(folder, "bench.sqlite3")))
    elif "postgres" in name:
        database = f"peers_{uuid.uuid4().hex}"
        with psycopg.connect(dsn, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {database}")
            try:
                yield Store(dsn=make_conninfo(dsn, dbname=database))
            finally:
                admin.execute(f"DROP DATABASE {database} WITH (FORCE)")
    else:
        yield Store()


def durability_queries(store: Store) -> dict[str, str]:
    """Queries for the durability settings, to run on the contestant's own connection."""
    if store.path:
        return {key: f"PRAGMA {key}" for key in ("journal_mode", "synchronous")}
    return {key: f"SHOW {key}" for key in ("fsync", "synchronous_commit")}
