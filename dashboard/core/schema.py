"""Checking and applying migrations, one process at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.files import locks
from django.core.management import call_command
from django.core.management.commands.migrate import Command as Migrate
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.migrations.executor import MigrationExecutor

from dashboard.core.database import uses_postgres
from harnessweaver.contract.errors import StoreUnavailable

_LOCK = "hashtextextended('harnessweaver migrate', 0)"


def is_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def migrate() -> None:
    """Apply any missing migrations, without output."""
    with turn_to_migrate():
        if not is_migrated():
            call_command(Migrate(), verbosity=0, interactive=False, skip_checks=True)


def prepare_database() -> None:
    """PostgreSQL is shared, so it is migrated only when an operator says so."""
    if not uses_postgres():
        migrate()
    elif not is_migrated():
        raise StoreUnavailable("The database needs migrating. Run `harnessweaver migrate`.")


@contextmanager
def turn_to_migrate(alias: str = DEFAULT_DB_ALIAS) -> Iterator[None]:
    """Processes that start together would otherwise each try to create the same tables."""
    database = connections[alias]
    if database.vendor != "postgresql":
        with Path(f"{database.settings_dict['NAME']}.lock").open("a") as file:
            locks.lock(file, locks.LOCK_EX)
            yield
        return
    with database.cursor() as cursor:
        # Poll for the lock. A statement that waited for it would block a CREATE INDEX CONCURRENTLY
        # in the process that holds it.
        while not cursor.execute(f"SELECT pg_try_advisory_lock({_LOCK})").fetchone()[0]:
            time.sleep(0.2)
        try:
            yield
        finally:
            cursor.execute(f"SELECT pg_advisory_unlock({_LOCK})")
