"""Notices are written with what they announce, and deleted once they are delivered."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from dashboard.core.sql import Sql, Transaction
from harnessweaver.contract.durable import MAX_NOTICE_ATTEMPTS, Notice, notice_backoff

_DUE = """
    SELECT attempts, notice_id, run_id, app, channel, approval_id FROM approvals_notice
    WHERE app = :app AND due_at <= :now ORDER BY due_at LIMIT 100
"""
_PUT_OFF = """
    UPDATE approvals_notice SET attempts = attempts + 1, due_at = :due_at
    WHERE notice_id = :notice_id AND attempts = :attempts
"""


def post(current: Transaction, notices: Sequence[Notice], due_at: datetime) -> None:
    for notice in notices:
        row = {**asdict(notice), "attempts": 0, "due_at": current.moment(due_at)}
        current.insert("approvals_notice", row, replace_on="notice_id")


def due(sql: Sql, app: str, now: datetime) -> list[tuple[int, Notice]]:
    """The notices that are due, each with the number of attempts made so far."""
    found = sql.all(_DUE, app=app, now=sql.moment(now))
    return [(attempts, Notice(*fields)) for attempts, *fields in found]


def claim(current: Transaction, notices: list[tuple[int, Notice]], now: datetime) -> list[Notice]:
    """Those that no other process has claimed since they were read."""
    claimed = []
    for attempts, notice in sorted(notices, key=lambda pair: pair[1].notice_id):
        given_up = attempts + 1 >= MAX_NOTICE_ATTEMPTS
        due_at = None if given_up else current.moment(now + notice_backoff(attempts + 1))
        if current.run(_PUT_OFF, notice_id=notice.notice_id, attempts=attempts, due_at=due_at):
            claimed.append(notice)
    return claimed


def finish(current: Transaction, notice_ids: Sequence[str]) -> None:
    for notice_id in sorted(notice_ids):
        current.send("DELETE FROM approvals_notice WHERE notice_id = :id", id=notice_id)
