"""The shop's orders and its refund ledger, in a SQLite file. The two tools are at the end."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any

from harnessweaver.errors import ToolError

ORDERS = (
    ("A1041", "Desk lamp", 64_00),
    ("A1042", "Standing desk", 1_249_00),
    ("A1043", "Office chair", 389_00),
    ("A1044", "Headphones", 179_90),
    ("A1045", "Monitor", 549_00),
    ("A1046", "Notebook set", 24_50),
)

_TABLES = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, item TEXT NOT NULL, cents INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS refunds (
    id INTEGER PRIMARY KEY,
    idempotency_key TEXT NOT NULL UNIQUE,
    order_id TEXT NOT NULL REFERENCES orders,
    cents INTEGER NOT NULL,
    reason TEXT NOT NULL,
    paid_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
);
CREATE TABLE IF NOT EXISTS transfers (id INTEGER PRIMARY KEY REFERENCES refunds, iban TEXT);
"""
_ORDERS = """
SELECT id AS order_id, item, cents / 100.0 AS total_usd,
       (cents - (SELECT total(cents) FROM refunds WHERE order_id = orders.id)) / 100.0
       AS refundable_usd
FROM orders
"""
_REFUNDS = """
SELECT 'R' || id AS refund_id, order_id, cents / 100.0 AS amount_usd, reason, paid_at, iban
FROM refunds LEFT JOIN transfers USING (id)
"""


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    home = Path(os.environ.get("HARNESSWEAVER_HOME") or ".harnessweaver")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(home / "shop.sqlite3", timeout=30, isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        db.executescript(_TABLES)
        with db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany("INSERT OR IGNORE INTO orders VALUES (?, ?, ?)", ORDERS)
            yield db


def orders() -> list[dict[str, Any]]:
    with transaction() as db:
        return [dict(row) for row in db.execute(f"{_ORDERS} ORDER BY id")]


def ledger() -> list[dict[str, Any]]:
    """Every refund, newest first."""
    with transaction() as db:
        return [dict(row) for row in db.execute(f"{_REFUNDS} ORDER BY id DESC")]


def _find(db: sqlite3.Connection, order_id: str) -> dict[str, Any]:
    order = db.execute(f"{_ORDERS} WHERE id = ?", [order_id.strip().upper()]).fetchone()
    if order is None:
        # A ToolError says that nothing happened, and the model is given its message.
        raise ToolError(f"There is no such order as {order_id}.")
    return dict(order)


def lookup_order(order_id: str) -> dict[str, Any]:
    with transaction() as db:
        return _find(db, order_id)


def refund(
    order_id: str, amount_usd: Decimal, idempotency_key: str, reason: str = "", iban: str = ""
) -> dict[str, Any]:
    """Because it takes the key, the runtime may call it again after a crash: it pays only once."""
    cents = int((amount_usd * 100).to_integral_value(ROUND_HALF_UP))
    this_refund = (f"{_REFUNDS} WHERE idempotency_key = ?", [idempotency_key])
    with transaction() as db:
        if db.execute(*this_refund).fetchone() is None:
            order = _find(db, order_id)
            refundable = order["refundable_usd"]
            if not 0 < cents <= round(refundable * 100):
                raise ToolError(f"Only ${refundable:,.2f} is refundable on {order['order_id']}.")
            db.execute(
                "INSERT INTO refunds(idempotency_key, order_id, cents, reason) VALUES (?, ?, ?, ?)",
                [idempotency_key, order["order_id"], cents, reason],
            )
            if iban:
                db.execute("INSERT INTO transfers VALUES (last_insert_rowid(), ?)", [iban])
        return dict(db.execute(*this_refund).fetchone())
