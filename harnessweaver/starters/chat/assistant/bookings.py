"""The assistant's tools. They work on two made-up bookings: call your own system here."""

from typing import Any

BOOKINGS = {
    "B-101": {"place": "Lisbon", "nights": 3, "total_usd": 420},
    "B-102": {"place": "Oslo", "nights": 2, "total_usd": 380},
}


def list_bookings() -> dict[str, Any]:
    return BOOKINGS


def cancel_booking(booking_id: str) -> dict[str, Any]:
    if booking_id not in BOOKINGS:
        return {"problem": "There is no such booking."}
    return {"cancelled": booking_id, "refund_usd": BOOKINGS[booking_id]["total_usd"]}
