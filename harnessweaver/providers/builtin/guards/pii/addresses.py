"""Personal data that is written with letters: emails, IBANs and IPv6 addresses."""

import ipaddress
import re
from collections.abc import Iterator

from harnessweaver.providers.builtin.guards.base import Span

EMAIL = r"\w[\w.%+'-]*@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}"
IBAN = r"\b[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}|[ -][A-Za-z0-9]{4}[ -][A-Za-z0-9]{4})"
IPV6 = r"[0-9A-Fa-f:]*(?:::|(?::[0-9A-Fa-f]{1,4}){6}:)[0-9A-Fa-f:]*(?:\.\d{1,3}){0,3}"

# `logo@2x.png`, `answer@1.md` and `git@host` name no person.
_NOT_A_MAILBOX = re.compile(r"^git@|@\d[\d.]*x?\.(?:png|jpe?g|gif|svg|webp|md|ya?ml|json|js|tgz)$")
_IBAN_GROUPS = re.compile(r"\w{15,34}\b|\w{4}(?:[ -][A-Za-z0-9]{1,4}\b){3,8}")
_SHORTEST_IBAN = 15
_LONGEST_IPV6 = 64


def email_at(text: str, start: int, end: int) -> Iterator[Span]:
    if not _NOT_A_MAILBOX.search(text[start:end]):
        yield Span(start, end, "EMAIL")


def iban_at(text: str, start: int, end: int) -> Iterator[Span]:
    from stdnum import iban

    written = _IBAN_GROUPS.match(text, start)
    candidate = written[0] if written else ""
    # Short words after an IBAN look like more of its groups.
    while len(candidate) >= _SHORTEST_IBAN:
        if iban.is_valid(candidate, check_country=False):
            yield Span(start, start + len(candidate), "IBAN")
            return
        candidate = candidate[: max(candidate.rfind(" "), candidate.rfind("-"), 0)]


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
