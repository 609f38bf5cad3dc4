"""Amounts as people read them, "$12,000.00", and which arguments are amounts."""

import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation, localcontext

from harnessweaver.contract.base import Json

# The currencies that are recognized in a name such as `amount_eur`. Other codes are also words,
# as in `max_try` and `count_all`, so they need `x-currency`.
_IN_NAMES = re.compile(
    r"usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|hkd|sgd|inr|krw|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|aed"
)
_AMOUNT_WORDS = frozenset({"amount", "total", "subtotal", "price", "cost", "fee", "balance"})
# Such a number is not in whole units of its currency, and would be shown a hundred times too big.
_OTHER_UNIT = re.compile(r"\b(cents?|pence|minor|smallest|micros|percent|pct|rate|count)\b", re.I)
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[_-]")
_MOST_DIGITS = 40


def format_amount(amount: Decimal | float, currency: str | None = None) -> str:
    """Never rounded, since people approve what they read. With no currency it is "12,000"."""
    from babel.numbers import format_currency, format_decimal

    exact = Decimal(str(amount))
    if not exact.is_finite() or abs(exact.adjusted()) > _MOST_DIGITS:
        return f"{amount} {currency or ''}".strip()
    with localcontext(prec=len(exact.as_tuple().digits) + 2 * _MOST_DIGITS):
        if currency is None:
            return format_decimal(exact, locale="en_US", decimal_quantization=False)
        return format_currency(exact, currency, locale="en_US", decimal_quantization=False)


def currency_of(name: str, arguments: Mapping[str, Json], schema: Json = None) -> str | None:
    """The currency of one of an object's fields, or None if it isn't known to be an amount.

    `schema` is the object's. The field's `x-currency` is a code, or names the field that holds
    one. Without it, a field such as `amount` is in the object's `currency`, and `amount_eur` in
    euros.
    """
    fields = _part(schema, "properties")
    own = _part(fields, name)
    if isinstance(given := own.get("x-currency"), str):
        is_field = given in fields or given in arguments
        return _held_by(given, arguments, fields) if is_field else _code(given)
    words = _BETWEEN_WORDS.sub(" ", name).lower().split()
    named = list(filter(_IN_NAMES.fullmatch, words))
    if not (named or (words and words[-1] in _AMOUNT_WORDS)):
        return None
    if _OTHER_UNIT.search(" ".join([*words, str(own.get("description", ""))])):
        return None
    if named:
        return named[0].upper() if len(named) == 1 else None
    return _held_by("currency", arguments, fields)


def shown_amount(name: str, arguments: Mapping[str, Json], schema: Json = None) -> str | None:
    """One of an object's fields as an amount, or None if it isn't one."""
    value = arguments.get(name)
    is_text = isinstance(value, str) and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value)
    if not (is_text or type(value) in (int, float)):
        return None
    if (currency := currency_of(name, arguments, schema)) is None:
        return None
    try:
        return format_amount(Decimal(str(value)), currency)
    except (InvalidOperation, ValueError):
        return None


def shown_amounts(arguments: Mapping[str, Json], schema: Json = None) -> dict[str, str]:
    """Those of an object's fields that are amounts."""
    shown = ((name, shown_amount(name, arguments, schema)) for name in arguments)
    return {name: amount for name, amount in shown if amount is not None}


def _held_by(name: str, arguments: Mapping[str, Json], fields: Json) -> str | None:
    field = _part(fields, name)
    return _code(arguments.get(name, field.get("const", field.get("default"))))


def _code(value: Json) -> str | None:
    from babel.numbers import is_currency

    return value.upper() if isinstance(value, str) and is_currency(value.upper()) else None


def _part(schema: Json, key: str) -> Mapping[str, Json]:
    part = schema.get(key) if isinstance(schema, Mapping) else None
    return part if isinstance(part, Mapping) else {}
