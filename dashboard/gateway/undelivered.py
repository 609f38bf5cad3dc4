"""The rows by which an equal call finds one whose result no client has been sent."""

import asyncio
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboard.core.database import in_database
from dashboard.core.hints import Change
from dashboard.core.sql import Sql, Transaction
from dashboard.gateway.models import UndeliveredCall

# How long after its run ended a result can be collected.
COLLECTABLE_FOR = timedelta(hours=1)

_SWEEP_SECONDS = 300

_ADD = """
    INSERT INTO gateway_undeliveredcall (run_id, digest, waiter, server, request, since)
    VALUES (:run_id, :digest, :waiter, :server, :request, {now}) ON CONFLICT (run_id) DO NOTHING
"""
_EQUAL = """
    SELECT call.run_id, waiter, server,
        CASE WHEN seen_at > since THEN seen_at ELSE since END, {now}
    FROM gateway_undeliveredcall call JOIN runs_run run ON run.run_id = call.run_id
        LEFT JOIN gateway_server ON name = server
    WHERE digest = :digest AND (ended_at IS NULL OR ended_at > :oldest)
    ORDER BY created_at, call.run_id
"""
_TAKE = """
    UPDATE gateway_undeliveredcall
    SET waiter = :waiter, server = :server, request = :request, since = {now}
    WHERE run_id = :run_id AND waiter = :earlier
"""
_UNWAITED = "UPDATE gateway_undeliveredcall SET waiter = '', server = '', request = ''"
_ITS_OWN = "WHERE run_id = :run_id AND waiter = :waiter"
_BEAT = """
    INSERT INTO gateway_server (name, seen_at) VALUES (:name, {now})
    ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at
"""


class Waiter(NamedTuple):
    """A connection that waits for a result."""

    waiter: str
    server: str
    request: str


class Equal(NamedTuple):
    run_id: str
    waiter: str
    server: str
    # When the waiter's server last showed that it was alive, and when this row was read.
    seen_at: float
    read_at: float


def equal_to(sql: Sql, digest: str, now: datetime) -> list[Equal]:
    """Oldest first."""
    oldest = sql.moment(now - COLLECTABLE_FOR)
    return [Equal(*row) for row in sql.all(_EQUAL, digest=digest, oldest=oldest)]


def waiter_of(sql: Sql, run_id: str) -> str | None:
    found = sql.one("SELECT waiter FROM gateway_undeliveredcall WHERE run_id = :id", id=run_id)
    return found[0] if found else None


def add(current: Transaction, run_id: str, digest: str, waiter: Waiter) -> None:
    current.send(_ADD, run_id=run_id, digest=digest, **waiter._asdict())


def take(current: Transaction, equal: Equal, waiter: Waiter) -> bool:
    """False if another connection was quicker."""
    return bool(current.run(_TAKE, run_id=equal.run_id, earlier=equal.waiter, **waiter._asdict()))


def leave(current: Transaction, run_id: str, waiter: str, *, delivered: bool) -> None:
    change = "DELETE FROM gateway_undeliveredcall" if delivered else _UNWAITED
    current.send(f"{change} {_ITS_OWN}", run_id=run_id, waiter=waiter)


def stop_waiting(current: Transaction, tenant: str, request: str) -> None:
    """For a client that says so on another connection, which may reach another server."""
    statement = f"{_UNWAITED} WHERE run_id = :run_id AND request = :request"
    for run_id in current.column(
        "SELECT run_id FROM gateway_undeliveredcall WHERE request = :request", request=request
    ):
        current.send(statement, run_id=run_id, request=request)
        current.announce(Change(tenant, run_id))


def beat(current: Transaction, server: str) -> None:
    current.send(_BEAT, name=server)


async def forget_expired() -> None:
    await in_database(delete_expired)
    await asyncio.sleep(_SWEEP_SECONDS)


def delete_expired() -> None:
    UndeliveredCall.objects.filter(run__ended_at__lt=timezone.now() - COLLECTABLE_FOR).delete()
    Sql().run("DELETE FROM gateway_server WHERE seen_at < {now} - :age", age=_SWEEP_SECONDS)
