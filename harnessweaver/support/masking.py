"""Telling personal values apart without keeping them: a masked form, and a keyed fingerprint."""

import hmac
import re
import secrets
import unicodedata
from typing import NamedTuple

from harnessweaver.support.placeholders import PLAIN

GAP = "\N{HORIZONTAL ELLIPSIS}"
# No part of these may be shown, however small.
UNSHOWN = frozenset({"SECRET", "REMOVED", "REDACTED"})

_IBAN = re.compile(r"[A-Z]{2}\d{2}[A-Z0-9]{11,30}")
_EMAIL = re.compile(r"([^@\s]+)@([^@\s]+)")
_NUMBER = re.compile(r"[\d\s.()/+-]+")
_FEWEST_DIGITS = 7


class Hidden(NamedTuple):
    """A value that redaction took out of a text, and where it stood in that text."""

    entity: str
    value: str
    start: int


def new_key() -> str:
    return secrets.token_hex(32)


def fingerprint(key: str, tenant: str, value: object) -> str:
    """Equal for values that differ only in spacing or case, and for 7781, 7781.0 and "7781".

    It differs from tenant to tenant, and without the key nobody can test a guess against it.
    """
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    message = f"{tenant}\0{text}".encode(errors="surrogatepass")
    return f"fp_{hmac.new(key.encode(), message, 'sha256').hexdigest()[:24]}"


def mask(value: object) -> str:
    """Enough of one personal value to recognize it by: `DE89 … 3000`, `a…@example.com`."""
    text = str(value).strip()
    if _IBAN.fullmatch(compact := re.sub(r"[\s.-]", "", text).upper()):
        return f"{compact[:4]} {GAP} {compact[-4:]}"
    if email := _EMAIL.fullmatch(text):
        return f"{email[1][0] if len(email[1]) > 1 else ''}{GAP}@{email[2]}"
    if _NUMBER.fullmatch(text):
        digits = re.sub(r"\D", "", text)
        return f"{GAP} {digits[-4:]}" if len(digits) >= _FEWEST_DIGITS else GAP
    return " ".join(f"{word[0]}{GAP}" if len(word) > 2 else GAP for word in text.split()[:3])


def hidden_in(original: str, redacted: str) -> list[Hidden]:
    """What each mark in `redacted`, such as `[IBAN]`, stands for in `original`.

    If the two can't be lined up, as with a guard that rewrites text, the whole is one value.
    """
    if original == redacted:
        return []
    whole = [Hidden("REDACTED", original, 0)]
    first, *rest = PLAIN.split(redacted)
    if not rest or not original.startswith(first):
        return whole
    found, at = [], len(first)
    for index in range(0, len(rest), 2):
        entity, after = rest[index : index + 2]
        if index + 2 == len(rest):
            end = len(original) - len(after) if original.endswith(after) else -1
        else:
            # A value may hold what parts it from the next one, as an IBAN holds spaces. Its end
            # is then unknown, and a wrong guess would show the middle of it.
            end = original.find(after, at + 1) if after else -1
            if not any(map(str.isalpha, after)) and original.count(after) != redacted.count(after):
                return whole
        if end <= at:
            return whole
        if original[at:end] != f"[{entity}]":
            found.append(Hidden(entity, original[at:end], at))
        at = end + len(after)
    return found


def masked(original: str, redacted: str) -> str:
    """`original`, with each value that `redacted` lacks in its masked form."""
    pieces, at = [], 0
    for entity, value, start in hidden_in(original, redacted):
        if entity in UNSHOWN and value == original:
            return redacted
        pieces += [original[at:start], f"[{entity}]" if entity in UNSHOWN else mask(value)]
        at = start + len(value)
    return "".join([*pieces, original[at:]])
