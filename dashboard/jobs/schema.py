"""Whether the database has every table, and making it so."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.files import locks
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from dashboard.database import uses_postgres
from harnessweaver.contract.errors import StoreUnavailable


def is_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def require_migrated() -> None:
    if not is_migrated():
        raise StoreUnavailable("The database needs migrating. Run `harnessweaver migrate`.")


def migrate_sqlite() -> None:
    """Bring a SQLite file up to date, while any processes that start beside this one wait."""
    with _turn_to_migrate():
        if not is_migrated():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def prepare_database() -> None:
    """PostgreSQL is shared, so it is migrated only when an operator says so."""
    if uses_postgres():
        require_migrated()
    else:
        migrate_sqlite()


@contextmanager
def _turn_to_migrate() -> Iterator[None]:
    with Path(f"{connection.settings_dict['NAME']}.lock").open("a") as file:
        locks.lock(file, locks.LOCK_EX)
        yield
