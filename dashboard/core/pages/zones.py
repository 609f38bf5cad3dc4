"""The reader's time zone, in which their days begin and end."""

from datetime import UTC, tzinfo
from urllib.parse import unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.http import HttpRequest


def zone_named(name: str) -> tzinfo | None:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def readers_zone(request: HttpRequest) -> tzinfo:
    """times.js leaves the browser's zone in a cookie."""
    return zone_named(unquote(request.COOKIES.get("zone", ""))) or UTC
