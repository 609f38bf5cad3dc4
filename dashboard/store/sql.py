"""Hand-written SQL on Django's connection. Building a query with the ORM costs more than a commit.

Statements use `:name` parameters, and the few words below where the databases differ.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.transaction import atomic

from dashboard.audit import trail
from dashboard.store.hints import CHANNEL, KEPT_HINTS, Change, write_hints

_WORDS = {
    "sqlite": {"now": "((julianday('now') - 2440587.5) * 86400)", "for_update": ""},
    "postgresql": {"now": "date_part('epoch', clock_timestamp())", "for_update": "FOR UPDATE"},
}
_PARAMETER = re.compile(r"(?<!:):(\w+)")


@cache
def _in_dialect(statement: str, vendor: str) -> str:
    statement = statement.format_map(_WORDS[vendor])
    return statement if vendor == "sqlite" else _PARAMETER.sub(r"%(\1)s", statement)


@cache
def insertion(
    table: str, columns: tuple[str, ...], replace_on: str | None = None, **computed: str
) -> str:
    """`computed` gives further columns as SQL. Replacing a row leaves those as they were."""
    values = ", ".join([*(f":{column}" for column in columns), *computed.values()])
    statement = f"INSERT INTO {table} ({', '.join([*columns, *computed])}) VALUES ({values})"
    if replace_on is None:
        return statement
    changes = ", ".join(f"{column} = excluded.{column}" for column in columns)
    return f"{statement} ON CONFLICT ({replace_on}) DO UPDATE SET {changes}"


@cache
def assignments(columns: tuple[str, ...]) -> str:
    return ", ".join(f"{column} = :{column}" for column in columns)


class Sql:
    """This thread's connection. Outside `transaction()` every statement stands alone."""

    def __init__(self) -> None:
        wrapper = connections[DEFAULT_DB_ALIAS]
        wrapper.ensure_connection()
        self._vendor = wrapper.vendor
        self.is_postgres = wrapper.vendor == "postgresql"
        self.connection: Any = wrapper.connection
        self._cursor: Any
        if self.is_postgres:
            import psycopg

            # Django's own cursors paste the values in, so nothing could be prepared.
            self._cursor = psycopg.Cursor(self.connection)
        else:
            self._cursor = self.connection.cursor()

    def run(self, statement: str, /, **values: Any) -> int:
        """How many rows it changed."""
        self._cursor.execute(_in_dialect(statement, self._vendor), values)
        return int(self._cursor.rowcount)

    def all(self, statement: str, /, **values: Any) -> list[Any]:
        self._cursor.execute(_in_dialect(statement, self._vendor), values)
        return self._cursor.fetchall()  # type: ignore[no-any-return]

    def one(self, statement: str, /, **values: Any) -> Any:
        """The first row, or None."""
        return next(iter(self.all(statement, **values)), None)

    def column(self, statement: str, /, **values: Any) -> list[Any]:
        return [row[0] for row in self.all(statement, **values)]

    def insert(self, table: str, row: Mapping[str, Any], *, replace_on: str | None = None) -> None:
        self.run(insertion(table, tuple(row), replace_on), **row)

    def moment(self, at: datetime | None) -> datetime | str | None:
        """A time as Django stores it."""
        if at is None or self.is_postgres:
            return at
        return str(at.astimezone(UTC).replace(tzinfo=None))


class Transaction(Sql):
    """Audit rows and hints are written last, since each takes a lock that others queue for."""

    def __init__(self) -> None:
        super().__init__()
        self._changes: list[Change] = []
        self._audits: list[tuple[str, str, str, str, Mapping[str, object]]] = []

    def announce(self, change: Change) -> None:
        self._changes.append(change)

    def audit(
        self, tenant: str, actor: str, action: str, target: str, details: Mapping[str, object]
    ) -> None:
        self._audits.append((tenant, actor, action, target, details))

    def lock(self, name: str) -> None:
        """Take turns with other transactions, as SQLite's always do."""
        if self.is_postgres:
            self.run("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))", name=name)

    def finish(self) -> None:
        for entry in sorted(self._audits, key=lambda entry: entry[0]):
            trail.record(*entry)
        for hint in write_hints(self._changes):
            if self.is_postgres:
                self.run("SELECT pg_notify(:channel, :hint)", channel=CHANNEL, hint=hint)
                continue
            self.run("INSERT INTO runs_changehint (payload) VALUES (:hint)", hint=hint)
            if (newest := self._cursor.lastrowid) % KEPT_HINTS == 0:
                self.run("DELETE FROM runs_changehint WHERE id <= :old", old=newest - KEPT_HINTS)


@contextmanager
def transaction() -> Iterator[Transaction]:
    """Joins the caller's `atomic` block, if there is one."""
    with atomic(savepoint=False), connections[DEFAULT_DB_ALIAS].wrap_database_errors:
        current = Transaction()
        yield current
        current.finish()


Operation = Callable[[Transaction], Any]
