"""The use of running totals that a call met, as its record keeps it for a replay."""

from datetime import datetime
from decimal import Decimal

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.totals import TotalUse
from harnessweaver.engine.state.records import CallRecord

KIND = "totals"


def dump_use(use: TotalUse) -> JsonObject:
    return {
        "used": str(use.used),
        "currencies": sorted(use.currencies, key=str),
        "latest_at": use.latest_at and use.latest_at.isoformat(),
        "latest_was_made": use.latest_was_made,
    }


def recorded_use(record: CallRecord | None, name: str, requests: int) -> TotalUse | None:
    """The last use that the call met before it had made more than this many requests."""
    rows = record.values_of_kind(KIND) if record else ()
    met = [row["uses"][name] for row in rows if row["requests"] <= requests and name in row["uses"]]
    if not met:
        return None
    use = met[-1]
    return TotalUse(
        used=Decimal(use["used"]),
        currencies=frozenset(use["currencies"]),
        latest_at=use["latest_at"] and datetime.fromisoformat(use["latest_at"]),
        latest_was_made=use["latest_was_made"],
    )
