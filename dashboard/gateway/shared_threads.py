"""The thread that a principal's calls share when the client names none."""

from datetime import datetime, timedelta
from typing import NamedTuple

from dashboard.core.sql import Sql, Transaction
from dashboard.gateway.runner import SHARED_THREAD
from dashboard.store import threads
from dashboard.store.rows import key_digest
from harnessweaver.support.jsonsafe import digest_of

SILENCE = timedelta(minutes=30)

_LATEST = """
    SELECT thread_id, name, updated_at > :since FROM runs_thread
    WHERE mode = 'labels' AND tenant = :tenant AND principal = :principal AND end_user = :end_user
        AND app = :app AND task = :task
    ORDER BY created_at DESC LIMIT 1
"""
_OF_KEY = """
    SELECT thread FROM runs_idempotencykey JOIN runs_run USING (run_id) WHERE digest = :digest
"""
_THREAD_OF = "SELECT thread_id FROM runs_run WHERE run_id = :run_id AND thread_id IS NOT NULL"
_TOUCH = "UPDATE runs_thread SET updated_at = :now WHERE thread_id = :id AND updated_at < :now"


class Sharers(NamedTuple):
    tenant: str
    principal: str
    # Empty for the calls that name none.
    end_user: str
    app: str
    task: str


def name_for(sql: Sql, sharers: Sharers, idempotency_key: str | None, now: datetime) -> str:
    """A new thread's name follows from the last one's, so that servers agree without a write."""
    if idempotency_key is not None:
        # The engine takes a key that comes back in another thread for a conflict.
        digest = key_digest(sharers.tenant, sharers.task, idempotency_key)
        if (first := sql.one(_OF_KEY, digest=digest)) and first[0].startswith(SHARED_THREAD):
            return str(first[0])
    _, name, is_alive = _latest(sql, sharers, now)
    return name if is_alive else SHARED_THREAD + digest_of(name)[:12]


def carry_on(current: Transaction, sharers: Sharers, run_id: str, now: datetime) -> None:
    """For a call that was held or joined, before its client is answered. That breaks the silence.

    Its run may belong to a thread that has ended since. What the run read reaches the client only
    now, so the labels must pass to the thread in which the client will go on.
    """
    thread_id, _, _ = _latest(current, sharers, now)
    if thread_id is None:
        return

    def write(current: Transaction) -> None:
        current.send(_TOUCH, id=thread_id, now=current.moment(now))
        for own in current.column(_THREAD_OF, run_id=run_id):
            if own != thread_id:
                threads.add_seen(current, thread_id, threads.load(current, own, 0, None).seen)

    current.write_last(thread_id, write)


def _latest(sql: Sql, sharers: Sharers, now: datetime) -> tuple[str | None, str, bool]:
    found = sql.one(_LATEST, since=sql.moment(now - SILENCE), **sharers._asdict())
    return found or (None, "", False)
