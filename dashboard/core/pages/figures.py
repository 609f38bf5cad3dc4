"""Durations and money, as people say them."""

from datetime import timedelta
from decimal import Decimal

_MISSING = "\N{EN DASH}"


def duration(value: timedelta | float | None) -> str:
    """A number is in milliseconds."""
    if value is None:
        return _MISSING
    seconds = value.total_seconds() if isinstance(value, timedelta) else value / 1000
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "min"), (seconds, "s")]
    first = next(index for index, (amount, _) in enumerate(parts) if amount)
    return " ".join(f"{amount} {unit}" for amount, unit in parts[first : first + 2] if amount)


def usd(value: Decimal | float | None) -> str:
    """Model calls cost fractions of a cent, so small sums keep four places."""
    if value is None:
        return _MISSING
    if 0 < value < 0.00005:
        return "<$0.0001"
    return f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"
