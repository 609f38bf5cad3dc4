"""How a statement with `:name` parameters reaches the database.

Statements may also use the few words below, where the databases differ.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

WORDS = {
    "sqlite": {
        "now": "((julianday('now') - 2440587.5) * 86400)",
        "up_since": "0",
        "for_update": "",
        "among_ids": "IN (SELECT value FROM json_each(:ids))",
        "find": "instr",
    },
    "postgresql": {
        "now": "date_part('epoch', clock_timestamp())",
        "up_since": "date_part('epoch', pg_postmaster_start_time())",
        "for_update": "FOR UPDATE",
        "among_ids": "= ANY(CAST(:ids AS text[]))",
        "find": "strpos",
    },
}
PARAMETER = re.compile(r"(?<!:):(\w+)")


@dataclass(slots=True)
class Reply:
    """What a statement gave. Asking for it runs the statement, if it has yet to run."""

    found: list[Any]
    changed: int = 0
    wait: Callable[[], None] | None = None

    def rows(self) -> list[Any]:
        if self.wait is not None:
            self.wait()
        return self.found

    def first(self) -> Any:
        """The first row, or None."""
        return rows[0] if (rows := self.rows()) else None

    def column(self) -> list[Any]:
        return [row[0] for row in self.rows()]

    def count(self) -> int:
        """How many rows it changed."""
        self.rows()
        return self.changed


class Driver(Protocol):
    connection: Any
    is_postgres: bool

    def send(self, statement: str, values: Mapping[str, Any]) -> Reply:
        """Statements run in the order they were sent, each seeing what those before it did."""

    def roll_back(self) -> None: ...


class CursorDriver:
    """Runs each statement at once, on the connection of one of Django's database wrappers."""

    def __init__(self, wrapper: Any) -> None:
        wrapper.ensure_connection()
        self.connection = wrapper.connection
        self._vendor = wrapper.vendor
        self.is_postgres = wrapper.vendor == "postgresql"
        self._cursor: Any
        if self.is_postgres:
            import psycopg

            # Django's own cursors paste the values in, so nothing could be prepared.
            self._cursor = psycopg.Cursor(self.connection)
        else:
            self._cursor = self.connection.cursor()

    def send(self, statement: str, values: Mapping[str, Any]) -> Reply:
        cursor = self._cursor
        cursor.execute(_in_dialect(statement, self._vendor), values)
        return Reply(cursor.fetchall() if cursor.description else [], cursor.rowcount)

    def roll_back(self) -> None:
        self.connection.rollback()


@cache
def _in_dialect(statement: str, vendor: str) -> str:
    statement = statement.format_map(WORDS[vendor])
    return statement if vendor == "sqlite" else PARAMETER.sub(r"%(\1)s", statement)
