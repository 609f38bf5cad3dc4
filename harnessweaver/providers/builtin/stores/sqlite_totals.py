"""Running totals in the SQLite store's file."""

import sqlite3
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal

from harnessweaver.kit import (
    ShareState,
    TotalReservation,
    TotalUse,
    TotalWindow,
    clean_text,
    exact_sum,
)

SET_UP = """
CREATE TABLE IF NOT EXISTS shares (
    key TEXT, series TEXT, tenant TEXT NOT NULL, fingerprint TEXT NOT NULL, label TEXT NOT NULL,
    amount TEXT NOT NULL, currency TEXT, run_id TEXT NOT NULL, at TEXT NOT NULL,
    state TEXT NOT NULL, PRIMARY KEY (key, series));
CREATE INDEX IF NOT EXISTS shares_by_total ON shares (tenant, series, fingerprint, at);
"""
_IN_WINDOW = """
SELECT amount, currency, run_id, at, state FROM shares
WHERE tenant = ? AND series = ? AND fingerprint = ? AND at >= ? AND key <> ? ORDER BY at, rowid
"""
_RESERVE = """
INSERT INTO shares VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'reserved')
ON CONFLICT DO UPDATE SET at = excluded.at
"""


def use(connection: sqlite3.Connection, windows: Sequence[TotalWindow], key: str) -> list[TotalUse]:
    return [_use_of(connection, window, key) for window in windows]


def _use_of(connection: sqlite3.Connection, window: TotalWindow, key: str) -> TotalUse:
    values = (clean_text(window.tenant), window.series, window.by, _moment(window.since), key)
    if not (rows := connection.execute(_IN_WINDOW, values).fetchall()):
        return TotalUse()
    _, _, run_id, at, state = rows[-1]
    return TotalUse(
        exact_sum(Decimal(row[0]) for row in rows),
        frozenset(row[1] for row in rows),
        run_id,
        datetime.fromisoformat(at),
        state == ShareState.MADE,
    )


def reserve(connection: sqlite3.Connection, reservation: TotalReservation) -> list[TotalUse]:
    key = reservation.key
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        uses = use(connection, reservation.windows, key)
        if reservation.fits(uses):
            connection.execute("DELETE FROM shares WHERE key = ? AND state = 'reserved'", (key,))
            for share in reservation.shares:
                total = (share.series, clean_text(share.tenant), share.by, share.label)
                call = (str(share.amount), share.currency, share.run_id, _moment(share.at))
                connection.execute(_RESERVE, (key, *total, *call))
    return uses


def settle(connection: sqlite3.Connection, states: Mapping[str, ShareState]) -> None:
    for key, state in states.items():
        if state is ShareState.GIVEN_BACK:
            connection.execute("DELETE FROM shares WHERE key = ?", (key,))
        else:
            connection.execute("UPDATE shares SET state = ? WHERE key = ?", (state.value, key))


def _moment(at: datetime) -> str:
    """Text that sorts as the moments do."""
    return at.astimezone(UTC).isoformat(timespec="microseconds")
