"""Calls the ORM from async code, on a few threads that each keep a connection of their own.

They stay out of the pool that web requests use: a request that holds a pooled connection while
it waits for one of these threads could otherwise wait for ever.
"""

import asyncio
import sqlite3
import threading
import time
from collections import ChainMap
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, NoReturn, ParamSpec, TypeVar

from django import db
from django.conf import settings

from harnessweaver.contract.errors import StoreUnavailable

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# A connection is tested before use if it has been idle this long, or if any connection has met an
# outage since it was last used.
_TRUSTED_SECONDS = 0.5
_UNDEFINED_TABLE = "42P01"

_thread = threading.local()
_latest_outage = 0.0


async def in_database(
    function: Callable[_Parameters, _Result],
    /,
    *args: _Parameters.args,
    **kwargs: _Parameters.kwargs,
) -> _Result:
    """Run a sync function that uses the database. Cancelling the wait doesn't stop it."""
    call = partial(function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_executor(), on_own_connection, call)


def from_database(call: Callable[[], _Result], seconds: float) -> _Result:
    """The same for a thread with no event loop, which can't wait longer than `seconds`."""
    future = _executor().submit(on_own_connection, call)
    try:
        return future.result(seconds)
    except TimeoutError:
        future.cancel()
        raise StoreUnavailable(f"The database gave no answer in {seconds:g} s.") from None


def on_own_connection(call: Callable[[], _Result]) -> _Result:
    """For long-lived threads only: the first call gives the thread its connection."""
    if not hasattr(_thread, "used_at"):
        _leave_the_pool()
    elif _thread.used_at < max(time.monotonic() - _TRUSTED_SECONDS, _latest_outage):
        _close_if_broken()
    try:
        return call()
    except Exception as error:
        _reraise(error)
    finally:
        _thread.used_at = time.monotonic()


def _reraise(error: Exception) -> NoReturn:
    try:
        with outages_as_unavailable():
            raise error
    except StoreUnavailable:
        with suppress(db.Error):
            db.connection.close()
        raise


def uses_postgres() -> bool:
    return "postgresql" in settings.DATABASES[db.DEFAULT_DB_ALIAS]["ENGINE"]


def connection_options() -> dict[str, Any]:
    """What psycopg needs for an async connection to the same PostgreSQL."""
    options: dict[str, Any] = db.connection.get_connection_params()
    return {name: options[name] for name in options.keys() - {"cursor_factory", "context"}}


@contextmanager
def outages_as_unavailable() -> Iterator[None]:
    """Turn a database that is down, full, locked or not migrated into StoreUnavailable."""
    global _latest_outage
    try:
        with db.connection.wrap_database_errors:
            yield
    except db.Error as error:
        if (outage := outage_of(error)) is None:
            raise
        _latest_outage = time.monotonic()
        raise outage from error


def outage_of(error: BaseException) -> StoreUnavailable | None:
    """What to tell the caller, if the database is at fault rather than the query."""
    cause = error.__cause__
    if getattr(cause, "sqlstate", None) == _UNDEFINED_TABLE:
        return StoreUnavailable("The database is not set up. Run `harnessweaver migrate`.")
    reason = str(error).partition("\n")[0].rstrip(".")
    # SQLite has one code for every statement that it can't run, such as one on a missing table.
    if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR:
        return StoreUnavailable(
            f"The database refused a query ({reason}). If it is new, or harnessweaver was just "
            "upgraded, run `harnessweaver migrate`."
        )
    # Class 54 is a value too large for the database, which no wait will mend.
    if (getattr(cause, "sqlstate", None) or "").startswith("54"):
        return StoreUnavailable(f"The database refused a value ({reason}).", retryable=False)
    damaged = type(cause) is sqlite3.DatabaseError
    # PostgreSQL reports a read-only server and an idle timeout as errors of the transaction, which
    # Django doesn't class as operational.
    refused = getattr(cause, "sqlstate", None) in ("25006", "25P03")
    if not (damaged or refused or isinstance(error, db.OperationalError | db.InterfaceError)):
        return None
    return StoreUnavailable(f"The database is unavailable ({reason}). Try again once it is back.")


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(settings.HARNESSWEAVER_DATABASE_THREADS, "database")


def _leave_the_pool() -> None:
    if not uses_postgres():
        return
    pooled = db.connections[db.DEFAULT_DB_ALIAS]
    options = {"prepare_threshold": 1, **pooled.settings_dict["OPTIONS"], "pool": None}
    own: Any = ChainMap(
        {"OPTIONS": options, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": False},
        pooled.settings_dict,
    )
    db.connections[db.DEFAULT_DB_ALIAS] = type(pooled)(own, db.DEFAULT_DB_ALIAS)


def _close_if_broken() -> None:
    if db.connection.connection is not None and not db.connection.is_usable():
        with suppress(db.Error):
            db.connection.close()
