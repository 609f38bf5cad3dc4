"""A backup that either database can load: gzipped JSON lines.

After a header, each table is an object that names its columns, followed by a list for each row.
"""

import base64
import gzip
import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from django.apps import apps
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.core.management.base import CommandError
from django.core.management.color import no_style
from django.db import IntegrityError, connection, transaction
from django.db.models import Model
from django.utils import timezone
from django.utils.duration import duration_iso_string

from dashboard.audit.trail import COMMAND_LINE, INSTALLATION, record
from dashboard.core.database import uses_postgres
from dashboard.core.sql import Sql
from dashboard.knowledge.indexing import reindex
from dashboard.knowledge.models import Passage
from dashboard.runs.models import ChangeHint, Run
from dashboard.store.queue import RESTORED
from dashboard.tenancy.old_identities import adopt_old_identities
from dashboard.triggers.scheduling import skip_missed_times
from harnessweaver.contract.durable import FORMAT_VERSION

_KIND = "harnessweaver backup"
_BATCH = 500
# Sign-ins, lockouts, jobs and heartbeats matter only to running processes, so they are left out.
_TRANSIENT_APPS = ("axes", "jobs", "procrastinate", "sessions")
# Migrating fills these, with ids that may differ from the backup's.
_PREFILLED = (Permission, ContentType)

# Whoever held a lease is gone. A run that only its own process could finish will be failed.
_END_LEASES = """
    UPDATE runs_run SET lease_until = CASE WHEN NOT resumable THEN 0 END
    WHERE lease_until IS NOT NULL
"""


def write_backup(path: Path) -> int:
    """The number of runs in it. The file appears whole or not at all, for its owner only."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            with gzip.open(file, "wt", encoding="utf-8", compresslevel=4) as text, _snapshot():
                text.writelines(json.dumps(line, default=_plain) + "\n" for line in _lines())
                runs = Run.objects.count()
            file.flush()
            os.fsync(file.fileno())
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    return runs


def restore_backup(path: Path, *, hold: bool) -> int:
    """Load it into an empty database, all or nothing. Returns how many runs are held."""
    tables = _tables()
    try:
        with transaction.atomic():
            _require_empty(tables)
            with gzip.open(path, "rt", encoding="utf-8") as text:
                _load(map(json.loads, text), tables)
            # An earlier release may have written the backup, and split words differently.
            reindex(Passage.objects.all())
            adopt_old_identities(connection)
            Sql().run(_END_LEASES)
            if hold:
                skip_missed_times()
            held = _hold_unfinished_runs() if hold else 0
            record(INSTALLATION, COMMAND_LINE, "backup.restored", path.name, {"held": held})
    except _DAMAGE:
        raise CommandError(
            f"{path} is damaged, or was not written by `harnessweaver backup`. Nothing was loaded."
        ) from None
    ContentType.objects.clear_cache()
    return held


_DAMAGE = (
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    ValidationError,
    IntegrityError,
)


def _tables() -> dict[str, type[Model]]:
    return {
        model._meta.db_table: model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.managed and not model._meta.proxy
        if model._meta.app_label not in _TRANSIENT_APPS and model is not ChangeHint
    }


def _columns(model: type[Model]) -> dict[str, Any]:
    return {str(field.column): field for field in model._meta.local_concrete_fields}


@contextmanager
def _snapshot() -> Iterator[None]:
    """One moment's view of every table, which keeps no writer waiting."""
    sql = Sql()
    if uses_postgres():
        with transaction.atomic():
            sql.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
        return
    # An atomic block would begin by taking the write lock.
    sql.run("BEGIN DEFERRED")
    try:
        yield
    finally:
        sql.run("ROLLBACK")


def _lines() -> Iterator[Any]:
    yield {"kind": _KIND, "format": FORMAT_VERSION, "written_at": timezone.now()}
    for table, model in _tables().items():
        columns = _columns(model)
        yield {"table": table, "columns": list(columns)}
        names = [field.attname for field in columns.values()]
        yield from model._base_manager.order_by().values_list(*names).iterator(_BATCH)


def _plain(value: object) -> str:
    """As the value's field reads it back."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return duration_iso_string(value)
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return str(value)


def _require_empty(tables: dict[str, type[Model]]) -> None:
    for table, model in tables.items():
        if model not in _PREFILLED and model._base_manager.exists():
            raise CommandError(
                f"The database is not empty (see {table}), and restoring never overwrites. Point "
                "HARNESSWEAVER_HOME at a new folder, or DATABASE_URL at a new database."
            )


def _load(lines: Iterator[Any], tables: dict[str, type[Model]]) -> None:
    header = next(lines, None)
    if not isinstance(header, dict) or header.get("kind") != _KIND:
        raise ValueError("no header")
    if header["format"] > FORMAT_VERSION:
        raise CommandError("A later release wrote this backup. Upgrade harnessweaver.")
    for prefilled in _PREFILLED:
        prefilled._base_manager.all().delete()
    heading: dict[str, Any] = {}
    for is_heading, group in groupby(lines, key=lambda line: isinstance(line, dict)):
        if is_heading:
            *_, heading = group
        else:
            _insert(heading["table"], heading["columns"], group, tables)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
            cursor.execute(statement)


def _insert(
    table: str, columns: list[str], rows: Iterator[Any], tables: dict[str, type[Model]]
) -> None:
    known = _columns(tables[table]) if table in tables else {}
    if set(columns) != set(known):
        raise CommandError(
            f"The backup's table {table} doesn't fit this installation. Restore it with the "
            "release and the extras that wrote it, and upgrade afterwards."
        )
    fields = [known[column] for column in columns]
    quote = connection.ops.quote_name
    statement = (
        f"INSERT INTO {quote(table)} ({', '.join(map(quote, columns))}) "
        f"VALUES ({', '.join(['%s'] * len(columns))})"
    )
    prepared = (
        [
            field.get_db_prep_save(field.to_python(value), connection)
            for field, value in zip(fields, row, strict=True)
        ]
        for row in rows
    )
    with connection.cursor() as cursor:
        while batch := list(islice(prepared, _BATCH)):
            cursor.executemany(statement, batch)


def _hold_unfinished_runs() -> int:
    """Hold them for review, because they may have made payments after the backup was written."""
    unfinished = Run.objects.filter(ended_at=None, resumable=True)
    unfinished.filter(status="running").update(status="pending")
    return unfinished.update(hold=RESTORED, queued_at=None)
