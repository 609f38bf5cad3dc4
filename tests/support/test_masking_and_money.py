from decimal import Decimal

import pytest

from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore
from harnessweaver.support.masking import fingerprint, mask, masked
from harnessweaver.support.money import format_amount, shown_amount

IBAN = "DE89 3704 0044 0532 0130 00"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (IBAN, "DE89 … 3000"),
        ("de89370400440532013000", "DE89 … 3000"),
        ("ada@example.com", "a…@example.com"),
        (4242424242424242, "… 4242"),
        ("1234", "…"),
        ("Ada Lovelace", "A… L…"),
    ],
)
def test_a_mask_keeps_only_enough_to_recognize_a_value(value, shown):
    assert mask(value) == shown


@pytest.mark.parametrize(
    ("original", "redacted", "shown"),
    [
        ("Acme", "Acme", "Acme"),
        (f"Pay {IBAN} for ada@x.io", "Pay [IBAN] for [EMAIL]", "Pay DE89 … 3000 for a…@x.io"),
        ("key sk-12345678901234", "key [SECRET]", "key [SECRET]"),
        ("anything", "[REMOVED]", "[REMOVED]"),
        ("a rude word", "a **** word", "a **** word"),
        (f"{IBAN} ada@x.io", "[IBAN] [EMAIL]", "[IBAN] [EMAIL]"),
    ],
)
def test_a_text_is_masked_where_it_was_redacted(original, redacted, shown):
    assert masked(original, redacted) == shown


def test_a_fingerprint_ignores_spacing_and_case_but_not_key_or_tenant():
    mine = fingerprint("key", "acme", IBAN)
    assert mine == fingerprint("key", "acme", " de89370400440532013000")
    assert len({fingerprint("key", "acme", each) for each in (7781, 7781.0, "7781 ")}) == 1
    others = [("key", "acme", IBAN + "1"), ("other", "acme", IBAN), ("key", "globex", IBAN)]
    assert mine not in [fingerprint(*other) for other in others]


async def test_the_sqlite_store_keeps_its_key(tmp_path):
    stores = [SqliteStore(SqliteConfig(path=tmp_path / name)) for name in "aab"]
    first, again, other = [await store.fingerprint_key() for store in stores]
    assert first == again != other
    for store in stores:
        await store.aclose()


def test_an_amount_is_grouped_and_never_rounded():
    assert format_amount(12000, "USD") == "$12,000.00"
    assert format_amount(Decimal("0.125"), "EUR") == "€0.125"
    assert format_amount(10**35 + 1, "JPY").endswith(",001")
    assert format_amount(12000) == "12,000"


@pytest.mark.parametrize(
    ("arguments", "field", "shown"),
    [
        ({"usd": 12000}, {}, "$12,000.00"),
        ({"amountEur": "5.5"}, {}, "€5.50"),
        ({"amount": 5, "currency": "gbp"}, {}, "£5.00"),
        ({"net": 5}, {"x-currency": "CHF"}, "CHF5.00"),
        ({"net": 5, "in": "EUR"}, {"x-currency": "in"}, "€5.00"),
        ({"amount": 5}, {}, None),
        ({"amount": 500, "currency": "usd"}, {"description": "In cents."}, None),
        ({"usd_cents": 500}, {}, None),
        ({"invoice": 7781, "currency": "USD"}, {}, None),
        ({"usd": True}, {}, None),
    ],
)
def test_only_what_is_known_to_be_an_amount_is_shown_as_one(arguments, field, shown):
    name = next(iter(arguments))
    assert shown_amount(name, arguments, {"properties": {name: field}}) == shown
