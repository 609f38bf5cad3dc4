"""Fills a manifest's `summary`, such as "Refund ${usd} on order {order}", with a call's values."""

import re

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.support.money import format_amount, shown_amounts

# A summary may put a currency's sign before an amount, which brings its own.
_SIGNED_NAME = re.compile(r"([$€£¥]?)\{(\w+)\}")
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY"}
_MOST_CHARACTERS = 40
_MOST_WORDS = 3


def filled_summary(
    summary: str | None, arguments: JsonObject, schema: JsonObject | None
) -> str | None:
    """None unless every value that it names is short: a model's prose makes no headline."""
    if not summary or not all(is_short(arguments.get(k)) for _, k in _SIGNED_NAME.findall(summary)):
        return None
    amounts = shown_amounts(arguments, schema)

    def filled(found: re.Match[str]) -> str:
        sign, name = found.groups()
        if sign and name not in amounts and type(arguments[name]) in (int, float):
            return format_amount(arguments[name], _CURRENCIES[sign])
        return amounts.get(name) or f"{sign}{arguments[name]}"

    return _SIGNED_NAME.sub(filled, summary)


def is_short(value: Json) -> bool:
    if not isinstance(value, str | int | float):
        return False
    return len(str(value)) <= _MOST_CHARACTERS and 0 < len(str(value).split()) <= _MOST_WORDS
