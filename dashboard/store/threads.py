"""A thread's row, and the order and history of its turns.

Every change first locks the thread's row, so turns that two servers store at once still get one
order, and a turn that ends can't miss one that is just joining.
"""

from collections.abc import Sequence
from functools import partial

from dashboard.core.sql import Sql, Transaction, insertion
from dashboard.store import payloads, queue
from dashboard.store.rows import text
from harnessweaver.contract.durable import RunCommit, StoredRun
from harnessweaver.contract.threads import THREAD_HOLD, Placeholder, Seen, StoredThread, Turn
from harnessweaver.engine import Progress

_SHARED = "SELECT seen, placeholders FROM runs_thread WHERE thread_id = :thread_id"
_LOCKED = "SELECT seen FROM runs_thread WHERE thread_id = :thread_id {for_update}"
_CURRENT = """
    SELECT run_id FROM runs_turn WHERE thread_id = :thread_id AND has_ended = FALSE
    ORDER BY position LIMIT 1
"""
_STANDING = f"SELECT ({_CURRENT}), seen, placeholders FROM runs_thread WHERE thread_id = :thread_id"
_HISTORY = """
    SELECT position, messages FROM runs_turn
    WHERE thread_id = :thread_id AND has_ended = TRUE AND position <= :up_to AND messages <> ''
    ORDER BY position DESC LIMIT :turns
"""
_NEXT_POSITION = """
    UPDATE runs_thread SET last_position = last_position + 1 WHERE thread_id = :thread_id
"""
# A turn that has ended joins again when it is retried, behind those that came since.
_JOIN = """
    INSERT INTO runs_turn (run_id, thread_id, position, has_ended, messages)
    SELECT :run_id, thread_id, last_position, FALSE, '' FROM runs_thread
    WHERE thread_id = :thread_id
    ON CONFLICT (run_id) DO UPDATE SET
        position = excluded.position, has_ended = FALSE, messages = ''
    WHERE runs_turn.has_ended
"""
_END = """
    UPDATE runs_turn SET has_ended = TRUE, messages = :messages
    WHERE run_id = :run_id AND NOT has_ended
"""
_SET_SEEN = "UPDATE runs_thread SET seen = :seen WHERE thread_id = :thread_id"
_SET_PLACEHOLDERS = "UPDATE runs_thread SET placeholders = :entries WHERE thread_id = :thread_id"
_LAST_POSITION = 2**31 - 1


def load(sql: Sql, thread_id: str, turns: int, up_to: int | None) -> StoredThread:
    # Whose turn it is comes first: all that the turns ahead of it left is then read for certain.
    current, seen, placeholders = sql.one(_STANDING, thread_id=thread_id) or (None, "", "")
    last = _LAST_POSITION if up_to is None else up_to
    found = sql.all(_HISTORY, thread_id=thread_id, turns=turns, up_to=last) if turns else []
    history = [Turn(position, payloads.unpack(messages)) for position, messages in reversed(found)]
    return StoredThread(read_seen(seen), read_placeholders(placeholders), current, history)


def read_seen(payload: str) -> Seen:
    return payloads.read_model(Seen, payload) if payload else Seen()


def read_placeholders(payload: str) -> list[Placeholder]:
    return [Placeholder(*entry) for entry in payloads.unpack(payload)] if payload else []


def add_placeholders(
    current: Transaction, run: StoredRun, known: int, new: Sequence[Placeholder]
) -> list[Placeholder]:
    # The input guards may run before the first commit of the thread's first run.
    _touch(current, run)
    entries = read_placeholders(current.one(_SHARED, thread_id=run.thread_id)[1])
    if len(entries) == known:
        entries += new
        current.send(_SET_PLACEHOLDERS, thread_id=run.thread_id, entries=payloads.pack(*entries))
    return entries


def is_news(change: RunCommit) -> bool:
    """Whether a commit means anything for its run's thread, if the run has one."""
    joins = change.hold == THREAD_HOLD
    return bool(change.create or change.seen or joins or change.status.is_terminal)


def follow_commit(current: Transaction, thread_id: str, change: RunCommit) -> None:
    """Write what a run's commit means for its thread, in the same transaction."""
    if is_news(change):
        current.write_last(thread_id, partial(_follow, thread_id=thread_id, change=change))


def _follow(current: Transaction, thread_id: str, change: RunCommit) -> None:
    joins = change.hold == THREAD_HOLD
    if change.create is not None:
        _touch(current, change.create)
    if change.seen is not None:
        add_seen(current, thread_id, change.seen)
    if joins:
        current.send(_NEXT_POSITION, thread_id=thread_id)
        current.send(_JOIN, thread_id=thread_id, run_id=change.run_id)
    if joins or _ends_a_turn(current, thread_id, change):
        for run_id in current.column(_CURRENT, thread_id=thread_id):
            queue.lift_hold(current, run_id, THREAD_HOLD)


def add_seen(current: Transaction, thread_id: str, more: Seen) -> None:
    if row := current.one(_LOCKED, thread_id=thread_id):
        seen = read_seen(row[0]).joined(more)
        current.send(_SET_SEEN, thread_id=thread_id, seen=payloads.pack(seen))


def _ends_a_turn(current: Transaction, thread_id: str, change: RunCommit) -> bool:
    if not (change.status.is_terminal and Progress.load(change.progress).is_in_order):
        return False
    current.send(_LOCKED, thread_id=thread_id)
    messages = payloads.pack(*change.said) if change.said else ""
    current.send(_END, run_id=change.run_id, messages=messages)
    return True


def _touch(current: Transaction, run: StoredRun) -> None:
    """Make the thread's row if there is none, and lock it."""
    record, envelope = run.record, run.record.envelope
    row = {
        "thread_id": run.thread_id,
        "app": text(run.app),
        "tenant": text(record.tenant),
        "task": text(record.task),
        "principal": text(envelope.principal.id),
        "end_user": text(envelope.end_user),
        "name": text(envelope.thread),
        "mode": text(Progress.load(run.progress).thread_mode),
        "created_at": current.moment(record.created_at),
        "updated_at": current.moment(record.created_at),
    }
    statement = insertion("runs_thread", tuple(row))
    conflict = "ON CONFLICT (thread_id) DO UPDATE SET updated_at = excluded.updated_at"
    current.send(f"{statement} {conflict}", **row)
