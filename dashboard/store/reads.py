"""What the engine reads back."""

from datetime import datetime

from dashboard.core.drivers import Reply
from dashboard.core.sql import Sql
from dashboard.store import payloads
from harnessweaver.contract.durable import JournalEntry, StoredRun
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunEvent

_RUN = f"SELECT {', '.join(payloads.RUN_COLUMNS)} FROM runs_run WHERE run_id = :run_id"
_EVENTS = "SELECT payload FROM runs_eventbatch WHERE run_id = :run_id AND last_seq > :seq"
_JOURNAL = "SELECT payload FROM runs_journalbatch WHERE run_id = :run_id ORDER BY number"
_REQUESTS = "SELECT payload FROM approvals_request WHERE run_id = :run_id ORDER BY position"
_DUE = "SELECT payload FROM approvals_request WHERE due_at <= :now {} ORDER BY due_at LIMIT 200"
_RECORDED = """
    SELECT run_id, tenant FROM runs_run WHERE recorded AND ended_at IS NOT NULL AND {}
    ORDER BY created_at DESC, run_id DESC LIMIT :limit
"""
_LARGEST_SEQ = 2**31 - 1


def run(sql: Sql, run_id: str) -> StoredRun | None:
    row = sql.one(_RUN, run_id=run_id)
    return payloads.read_run(*row) if row else None


def events_after(sql: Sql, run_id: str, seq: int) -> list[RunEvent]:
    return payloads.read_events(run_id, ask_events(sql, run_id, seq).column(), seq)


def journal(sql: Sql, run_id: str) -> list[JournalEntry]:
    return payloads.read_entries(ask_journal(sql, run_id).column())


def requests(sql: Sql, run_id: str) -> list[StoredRequest]:
    return as_requests(ask_requests(sql, run_id))


def due_requests(sql: Sql, now: datetime, app: str | None) -> list[StoredRequest]:
    statement = _DUE.format("" if app is None else "AND app = :app")
    return as_requests(sql.send(statement, now=sql.moment(now), app=app))


def recorded_runs(
    sql: Sql, app: str, tenant: str | None, task: str | None, limit: int
) -> list[tuple[str, str]]:
    """The id and tenant of each, newest first."""
    wanted = {"app": app, "tenant": tenant, "task": task}
    conditions = [f"{column} = :{column}" for column, value in wanted.items() if value is not None]
    return sql.all(_RECORDED.format(" AND ".join(conditions)), limit=limit, **wanted)


def ask_events(sql: Sql, run_id: str, seq: int) -> Reply:
    return sql.send(_EVENTS, run_id=run_id, seq=max(min(seq, _LARGEST_SEQ), -1))


def ask_journal(sql: Sql, run_id: str) -> Reply:
    return sql.send(_JOURNAL, run_id=run_id)


def ask_requests(sql: Sql, run_id: str) -> Reply:
    return sql.send(_REQUESTS, run_id=run_id)


def as_requests(reply: Reply) -> list[StoredRequest]:
    return [payloads.read_model(StoredRequest, payload) for payload in reply.column()]
