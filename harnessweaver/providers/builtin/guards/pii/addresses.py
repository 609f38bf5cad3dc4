"""Personal data that is written with letters: emails, IBANs and IPv6 addresses."""

import ipaddress
import re
from collections.abc import Iterator
from functools import cache

from harnessweaver.providers.builtin.guards.base import Span

EMAIL = r"\w[\w.%+'-]*(?:@|%40)(?:[A-Za-z0-9-]+\.)+(?:xn--[a-z0-9]+|[A-Za-z]{2,})"
IBAN_START = r"\b(?:[A-Za-z]{2}|[A-Z]{2} )\d\d"
IBAN = rf"{IBAN_START}(?:[ .-]?[A-Za-z0-9]){{11}}"
IPV6 = r"[0-9A-Fa-f:]*(?:::|(?::[0-9A-Fa-f]{1,4}){6}:)[0-9A-Fa-f:]*(?:\.\d{1,3}){0,3}"

# `logo@2x.png`, `answer@1.md` and `git@host` name no person.
_NOT_A_MAILBOX = re.compile(r"^git@|@\d[\d.]*x?\.(?:png|jpe?g|gif|svg|webp|md|ya?ml|json|js|tgz)$")
_LONGEST_IPV6 = 64


def email_at(text: str, start: int, end: int) -> Iterator[Span]:
    if not _NOT_A_MAILBOX.search(text[start:end]):
        yield Span(start, end, "EMAIL")


def iban_at(text: str, start: int, end: int) -> Iterator[Span]:
    from stdnum import iban

    shape = _iban_shape(text[start : start + 2].upper())
    written = shape and shape.match(text, start)
    if written and iban.is_valid(written[0], check_country=False):
        yield Span(*written.span(), "IBAN")


@cache
def _iban_shape(country: str) -> re.Pattern[str] | None:
    """As many characters as the country's IBANs have, however the writer grouped them."""
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban", "")
    length = sum(map(int, re.findall(r"\d+", layout)))
    return re.compile(rf".. ?\d\d(?:[ .-]?[A-Za-z0-9]){{{length}}}\b") if length else None


def ipv6_at(text: str, start: int, end: int) -> Iterator[Span]:
    if end - start > _LONGEST_IPV6:
        return
    if text[start - 1 : start].isalnum() or (text[start] == ":" and text[start + 1] != ":"):
        start = text.index(":", start) + 1  # What came first was a label, as in "addr:".
    if text.endswith(":", start, end) and not text.endswith("::", start, end):
        end -= 1
    candidate = text[start:end]
    # `items[1::2]` and `Face::add` parse as addresses too.
    if text[end : end + 1].isalnum() or not re.search(r"(?=[A-Fa-f]{0,3}\d)\w{4}", candidate):
        return
    try:
        ipaddress.IPv6Address(candidate)
    except ValueError:
        return
    yield Span(start, end, "IP_ADDRESS")
