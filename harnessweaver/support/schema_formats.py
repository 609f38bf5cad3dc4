"""The values of `format` that are checked, read as people write them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import cache
from urllib.parse import quote

import jsonschema_rs

# RFC 3339 also wants seconds and an offset, which a local time and many a model's answer lack.
_TIME = re.compile(
    r"([01][0-9]|2[0-3]):[0-5][0-9](:([0-5][0-9]|60)(\.[0-9]+)?)?"
    r"([Zz]|[-+]([01][0-9]|2[0-3])(:?[0-5][0-9])?)?"
)
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_QUERY = re.compile(r"(?<=\?)[^#]*")

EXPECTED = {
    "date": "a date. Write it like 2026-01-05",
    "date-time": "a date and time. Write it like 2026-01-05T09:30:00Z",
    "time": "a time. Write it like 09:30:00",
    "email": "an email address",
    "uri": "a URI. Write it with its scheme, like https://example.com",
    "uuid": "a UUID",
    "ipv4": "an IPv4 address",
    "ipv6": "an IPv6 address",
}


@cache
def _standard(name: str) -> Callable[[str], bool]:
    options = jsonschema_rs.EmailOptions(allow_display_text=False)
    schema = {"format": name}
    return jsonschema_rs.validator_for(
        schema, validate_formats=True, email_options=options
    ).is_valid


def _is_date(text: str) -> bool:
    with suppress(ValueError):
        return bool(_DATE.fullmatch(text) and date.fromisoformat(text))
    return False


def _is_time(text: str) -> bool:
    return bool(_TIME.fullmatch(text))


def _is_date_time(text: str) -> bool:
    return _is_date(text[:10]) and text[10:11] in ("T", "t", " ") and _is_time(text[11:])


def _is_uri(text: str) -> bool:
    """Browsers show an address with its own letters, and with brackets and bars in its query."""
    return _standard("iri")(_QUERY.sub(lambda query: quote(query[0], safe=" \t\r\n"), text))


CHECKED: dict[str, Callable[[str], bool]] = {
    "date": _is_date,
    "date-time": _is_date_time,
    "time": _is_time,
    "email": lambda text: _standard("idn-email")(text),
    "uri": _is_uri,
    "uuid": lambda text: _standard("uuid")(text),
}

# The validator checks `ipv4` and `ipv6` as they should be. These others that it knows stay notes,
# since servers use them loosely: a `duration` is as often 5m as PT5M.
UNCHECKED: dict[str, Callable[[str], bool]] = dict.fromkeys(
    (
        *("duration", "hostname", "idn-hostname", "iri-reference", "json-pointer", "regex"),
        *("relative-json-pointer", "uri-reference", "uri-template"),
    ),
    lambda text: True,
)
