"""The open invoices, and a ledger of payments in a SQLite file."""

import os
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from harnessweaver.errors import ToolError

INVOICES = {
    "7781": ("Acme", 450, "USD"),
    "7782": ("Acme", 4_200, "USD"),
    "7783": ("Acme", 14_200, "USD"),
    "7784": ("Acme", 9_000, "USD"),
    "5501": ("Globex", 26_000, "USD"),
    "9001": ("Nordlicht", 4_800, "EUR"),
}

_LEDGER = """
CREATE TABLE IF NOT EXISTS payments (
    id INTEGER PRIMARY KEY,
    idempotency_key TEXT NOT NULL UNIQUE,
    invoice TEXT NOT NULL,
    amount TEXT NOT NULL,
    currency TEXT NOT NULL,
    iban TEXT NOT NULL
)
"""
_PAY = """
INSERT INTO payments VALUES (NULL, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET id = id RETURNING id
"""


def lookup_invoice(invoice: str) -> dict[str, Any]:
    if (number := invoice.strip()) not in INVOICES:
        # A ToolError says that nothing happened, and the model is given its message.
        raise ToolError(f"There is no such invoice as {invoice}.")
    vendor, amount, currency = INVOICES[number]
    return {"invoice": number, "vendor": vendor, "amount": amount, "currency": currency}


def pay_invoice(
    invoice: str, vendor: str, amount: Decimal, currency: str, idempotency_key: str, iban: str = ""
) -> dict[str, Any]:
    """Because it takes the key, the runtime may call it again after a crash: it pays only once."""
    due = lookup_invoice(invoice)
    # The totals go by these arguments, so a model must not be able to give a vendor a new name.
    if (vendor, currency) != (due["vendor"], due["currency"]) or amount > due["amount"]:
        raise ToolError("Invoice {invoice} is for {amount} {currency} to {vendor}.".format(**due))
    home = Path(os.environ.get("HARNESSWEAVER_HOME") or ".harnessweaver")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(home / "books.sqlite3", timeout=30)) as db, db:
        db.execute(_LEDGER)
        row = [idempotency_key, due["invoice"], str(amount), currency, iban]
        ((number,),) = db.execute(_PAY, row).fetchall()
    return due | {"amount": float(amount), "payment": f"P{number}"}
