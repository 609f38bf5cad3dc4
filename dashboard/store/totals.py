"""Running totals that every process shares."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from decimal import Decimal

from dashboard.core.sql import Sql, Transaction, insertion
from dashboard.store import rates, rows
from harnessweaver.contract.durable import LeaseLost
from harnessweaver.contract.totals import (
    ShareState,
    TotalReservation,
    TotalUse,
    TotalWindow,
    exact_sum,
)

# A reservation dies with its lease, so nobody has to clear up after a worker that was killed.
COUNTS = """
    (state <> 'reserved' OR EXISTS (
        SELECT 1 FROM runs_run held WHERE held.run_id = runs_totalshare.run_id
            AND held.fence = runs_totalshare.fence AND held.lease_until IS NOT NULL))
"""
_IN_WINDOW = f"""
    FROM runs_totalshare
    WHERE tenant = :tenant AND series = :series AND fingerprint = :by AND at >= :since
        AND key <> :key AND {COUNTS}
"""
_AMOUNTS = f"SELECT amount, currency, count(*) {_IN_WINDOW} GROUP BY amount, currency"
_LATEST = f"SELECT run_id, at, state {_IN_WINDOW} ORDER BY at DESC LIMIT 1"
_HOLDS_LEASE = """
    SELECT 1 FROM runs_run WHERE run_id = :run_id AND fence = :fence AND lease_until IS NOT NULL
"""
_NEW_TIMES = """
    ON CONFLICT (key, series) DO UPDATE SET at = excluded.at, counts_until = excluded.counts_until
"""


def use(sql: Sql, windows: Sequence[TotalWindow], key: str) -> list[TotalUse]:
    return [_use_of(sql, window, key) for window in windows]


def _use_of(sql: Sql, window: TotalWindow, key: str) -> TotalUse:
    where = {"tenant": rows.text(window.tenant), "series": window.series, "by": window.by}
    values = {**where, "since": sql.moment(window.since), "key": key}
    amounts, latest = sql.send(_AMOUNTS, **values), sql.send(_LATEST, **values)
    # Amounts are text and are added here, because SQLite would add them as floats.
    used = exact_sum(each for text, _, count in amounts.rows() for each in [Decimal(text)] * count)
    currencies = frozenset(currency or None for _, currency, _ in amounts.rows())
    if (row := latest.first()) is None:
        return TotalUse(used, currencies)
    run_id, at, state = row
    at = at if isinstance(at, datetime) else datetime.fromisoformat(at)
    at = at if at.tzinfo else at.replace(tzinfo=UTC)
    return TotalUse(used, currencies, run_id, at, state == ShareState.MADE)


def reserve(current: Transaction, reservation: TotalReservation) -> list[TotalUse]:
    # The run's row needs no lock: whoever takes the run over reserves after this transaction.
    current.lock(rates.LOCK)
    run_id, key = reservation.run_id, reservation.key
    if current.one(_HOLDS_LEASE, run_id=run_id, fence=reservation.fence) is None:
        raise LeaseLost(f"Run {run_id} was taken over by another holder.")
    uses = use(current, reservation.windows, key)
    if reservation.fits(uses):
        current.send("DELETE FROM runs_totalshare WHERE key = :key AND state = 'reserved'", key=key)
        for share in reservation.shares:
            row = asdict(share) | {
                "fence": reservation.fence,
                "tenant": rows.text(share.tenant),
                "amount": str(share.amount),
                "currency": share.currency or "",
                "at": current.moment(share.at),
                "counts_until": current.moment(share.counts_until),
                "state": share.state.value,
            }
            row["fingerprint"] = row.pop("by")
            current.send(f"{insertion('runs_totalshare', tuple(row))} {_NEW_TIMES}", **row)
    return uses


def settle(current: Transaction, states: Mapping[str, ShareState]) -> None:
    for key, state in states.items():
        if state is ShareState.GIVEN_BACK:
            current.send("DELETE FROM runs_totalshare WHERE key = :key", key=key)
        else:
            statement = "UPDATE runs_totalshare SET state = :state WHERE key = :key"
            current.send(statement, key=key, state=state.value)
