"""How the marks that stand for redacted values are written: `[IBAN]` and `[IBAN_1]`."""

import re

# What the built-in guards call the things that they take out.
ENTITIES = frozenset(
    {
        *("EMAIL", "PHONE", "CREDIT_CARD", "SSN", "IP_ADDRESS", "IBAN"),
        *("PERSON", "LOCATION", "ORGANIZATION", "NRP", "DATE_TIME", "SECRET", "REDACTED"),
    }
)

_ENTITY = r"[A-Z][A-Z0-9_]{0,63}"
PLAIN = re.compile(rf"\[({_ENTITY})\]")
NUMBERED = re.compile(rf"\[({_ENTITY})_\d{{1,9}}\]")
ESCAPED = re.compile(rf"\[quoted ({_ENTITY})_\d{{1,9}}\]")
# A mark that one of the built-in guards may have left, with or without its number.
BUILT_IN_MARK = re.compile(rf"\[(?:{'|'.join(sorted(ENTITIES))})(?:_\d{{1,9}})?\]")


def escaped(placeholder: str) -> str:
    return f"[quoted {placeholder[1:]}"
