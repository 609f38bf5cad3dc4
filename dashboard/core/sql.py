"""Hand-written SQL on Django's connection. Building an ORM query costs more than a commit."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from operator import itemgetter
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.transaction import atomic

from dashboard.core.database import in_database
from dashboard.core.drivers import CursorDriver, Driver, Reply
from dashboard.core.hints import CHANNEL, KEPT_HINTS, Change, write_hints
from harnessweaver.support.jsonsafe import clean_text

_Result = TypeVar("_Result")

_ADD_HINT = "INSERT INTO runs_changehint (payload) VALUES (:hint) RETURNING id"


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
    """By default on this thread's connection. Outside a transaction each statement stands alone."""

    def __init__(self, driver: Driver | None = None) -> None:
        self._driver = driver or CursorDriver(connections[DEFAULT_DB_ALIAS])
        self.is_postgres = self._driver.is_postgres

    def send(self, statement: str, /, **values: Any) -> Reply:
        """Send a statement without waiting. It has run once this reply or a later one is read."""
        return self._driver.send(statement, values)

    def run(self, statement: str, /, **values: Any) -> int:
        """How many rows it changed."""
        return self._driver.send(statement, values).count()

    def all(self, statement: str, /, **values: Any) -> list[Any]:
        return self._driver.send(statement, values).rows()

    def one(self, statement: str, /, **values: Any) -> Any:
        """The first row, or None."""
        return self._driver.send(statement, values).first()

    def column(self, statement: str, /, **values: Any) -> list[Any]:
        return self._driver.send(statement, values).column()

    def insert(self, table: str, row: Mapping[str, Any], *, replace_on: str | None = None) -> None:
        self._driver.send(insertion(table, tuple(row), replace_on), row)

    def ids(self, ids: Iterable[str]) -> list[str] | str:
        """The value of `:ids` in a statement that says `{among_ids}`."""
        return list(ids) if self.is_postgres else json.dumps(list(ids))

    def moment(self, at: datetime | None) -> datetime | str | None:
        """A time as Django stores it."""
        if at is None or self.is_postgres:
            return at
        return str(at.astimezone(UTC).replace(tzinfo=None))


class Transaction(Sql):
    """Hints are written last, because writing one takes a lock that other commits wait for."""

    def __init__(self, driver: Driver | None = None) -> None:
        super().__init__(driver)
        self._changes: list[Change] = []
        self._last_writes: list[tuple[str, Operation]] = []

    def announce(self, change: Change) -> None:
        self._changes.append(change)

    def write_last(self, lock: str, operation: "Operation") -> None:
        """Put off a write that takes a busy lock, so that the lock is held only briefly.

        These writes run sorted by `lock`, so that two transactions can't deadlock over them.
        """
        self._last_writes.append((lock, operation))

    def lock(self, name: str) -> None:
        """Hold a named lock until the transaction ends. SQLite needs none: it has one writer."""
        if self.is_postgres:
            self.send("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))", name=name)

    def finish(self) -> None:
        for _, operation in sorted(self._last_writes, key=itemgetter(0)):
            operation(self)
        for hint in write_hints(self._changes):
            if self.is_postgres:
                self.send("SELECT pg_notify(:channel, :hint)", channel=CHANNEL, hint=hint)
            elif (newest := self.one(_ADD_HINT, hint=hint)[0]) % KEPT_HINTS == 0:
                self.send("DELETE FROM runs_changehint WHERE id <= :old", old=newest - KEPT_HINTS)


async def read(query: Callable[..., _Result], *arguments: Any) -> _Result:
    """Run `query(sql, *arguments)`. Ids come from URLs, so they may hold anything."""
    safe = [clean_text(value) if isinstance(value, str) else value for value in arguments]
    return await in_database(lambda: query(Sql(), *safe))


@contextmanager
def transaction() -> Iterator[Transaction]:
    """Joins the caller's `atomic` block, if there is one."""
    with atomic(savepoint=False), connections[DEFAULT_DB_ALIAS].wrap_database_errors:
        current = Transaction()
        yield current
        current.finish()


Operation = Callable[[Transaction], Any]
