"""What the engine reads back."""

from datetime import datetime

from dashboard.store import payloads
from dashboard.store.sql import Sql
from harnessweaver.contract.durable import JournalEntry, StoredRun
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunEvent

_RUN = f"SELECT {', '.join(payloads.RUN_COLUMNS)} FROM runs_run WHERE run_id = :run_id"
_EVENTS = "SELECT payload FROM runs_eventbatch WHERE run_id = :run_id AND last_seq > :seq"
_JOURNAL = "SELECT payload FROM runs_journalbatch WHERE run_id = :run_id ORDER BY number"
_REQUESTS = "SELECT payload FROM approvals_request WHERE run_id = :run_id ORDER BY position"
_DUE = "SELECT payload FROM approvals_request WHERE due_at <= :now {} ORDER BY due_at LIMIT 200"
_LARGEST_SEQ = 2**31 - 1


def run(sql: Sql, run_id: str) -> StoredRun | None:
    row = sql.one(_RUN, run_id=run_id)
    return payloads.read_run(*row) if row else None


def events_after(sql: Sql, run_id: str, seq: int) -> list[RunEvent]:
    batches = sql.column(_EVENTS, run_id=run_id, seq=max(min(seq, _LARGEST_SEQ), -1))
    return payloads.read_events(run_id, batches, seq)


def journal(sql: Sql, run_id: str) -> list[JournalEntry]:
    return payloads.read_entries(sql.column(_JOURNAL, run_id=run_id))


def requests(sql: Sql, run_id: str) -> list[StoredRequest]:
    return _requests(sql.column(_REQUESTS, run_id=run_id))


def due_requests(sql: Sql, now: datetime, app: str | None) -> list[StoredRequest]:
    statement = _DUE.format("" if app is None else "AND app = :app")
    return _requests(sql.column(statement, now=sql.moment(now), app=app))


def _requests(rows: list[str]) -> list[StoredRequest]:
    return [payloads.read_model(StoredRequest, payload) for payload in rows]
