import html
import re
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from django.template import Context, Template
from django.utils.safestring import mark_safe
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.core.pages.figures import duration, usd
from dashboard.core.pages.text import exact, has_unseen, inert, label, revealed
from dashboard.core.pages.values import fields, pretty_json

UNSEEN = "\u202e\u2066\u200b\u200d\u00ad\ufeff\u00a0\u3164\u2028\U000e0041\ufe01\x00\x1b\r\ud800"


def words(markup):
    return html.unescape(re.sub("<[^>]*>", " ", markup)).split()


@pytest.mark.parametrize("character", UNSEEN, ids=lambda character: f"{ord(character):x}")
def test_a_character_that_cannot_be_seen_is_shown_by_its_code(character):
    text, code = f"pay{character}me", f"U+{ord(character):04X}"
    assert words(exact(text)) == ["pay", code, "me"]
    assert has_unseen(text)
    if character not in "\u00a0\u00ad":
        assert inert(text) == exact(text)
        assert revealed(text) == f"pay[{code}]me"


@pytest.mark.parametrize(
    "text",
    [
        "Votre remboursement\u00a0: 1\u202f250\u00a0€\u202f!",
        "می\u200cخواهم کتاب\u200cها را\u200f",
        "क्\u200dष",
        "ภาษา\u200bไทย",
        "Rück\u00aderstattung",
        "注文\u3000番号 葛\U000e0100",
        "👩\u200d💻 🏳\ufe0f\u200d🌈 👍🏽 1\ufe0f\u20e3 ‼\ufe0f ↔\ufe0f",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
    ids=["French", "Persian", "Hindi", "Thai", "German", "Japanese", "emoji", "flag"],
)
def test_prose_reads_normally_except_where_it_is_being_approved(text):
    assert inert(text) == f"<bdi>{text}</bdi>"
    assert revealed(text) == text
    assert "U+" in exact(text)


def test_a_streamed_emoji_or_persian_word_reads_normally_wherever_it_is_cut():
    text = "👩\u200d💻 می\u200cخواهم"
    assert "".join(map(revealed, text)) == text


@pytest.mark.parametrize(
    "text",
    [
        "שלום\u202e",
        "é\u200b\u200b\u200bé",
        "😀\ufe0f\ufe0f",
        "😀\U000e0069\U000e0067",
        "12\u200f34",
    ],
    ids=range(5),
)
def test_what_no_spelling_needs_is_marked_in_prose_too(text):
    assert "U+" in inert(text)


@pytest.mark.parametrize("text", ["Zoë", "שלום", "注文", "a\tb\r\nc\n", "❤\ufe0f", "e\u0301"])
def test_ordinary_text_is_left_alone(text):
    assert inert(text) == f"<bdi>{text}</bdi>"
    assert not has_unseen(text)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.sampled_from(f"<>&\"' a/={UNSEEN}")))
def test_no_text_becomes_markup_or_keeps_a_hidden_character(text):
    shown = exact(mark_safe(text))
    assert set(re.findall(r"</?(\w*)", shown)) <= {"bdi", "span"}
    assert shown.count("<span") == shown.count('<span class="unseen"')
    assert not has_unseen(shown)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("order_id", "Order ID"), ("amountUsd", "Amount USD"), ("send-mail", "Send mail"), ("_", "_")],
)
def test_labels(name, expected):
    assert label(name) == expected


def test_fields_follow_the_schema_and_leave_nothing_out():
    schema = {"properties": {"to": {"title": "Recipient"}, "order_id": {"title": "Order Id"}}}
    value = {"extra": None, "order_id": 7, "to": [{"vip": True}], "note": "", "zero": 0}
    expected = "Recipient Vip Yes Order ID 7 Extra not set Note empty Zero 0"
    assert words(fields(value, schema)) == expected.split()


def test_keys_that_would_read_alike_are_shown_as_written():
    assert words(fields({"pay_to": "a", "payTo": "b"})) == ["pay_to", "a", "payTo", "b"]


@pytest.mark.parametrize("show", [fields, pretty_json])
def test_keys_and_deep_values_are_inert_too(show):
    value = {"<b>\u202e": [[[[[[["<img src=x>\u200b"]]]]]]]}
    shown = show(value)
    assert "<b>" not in shown
    assert "<img" not in shown
    assert {"U+202E", "U+200B"} <= set(words(shown))


def test_a_time_is_written_in_utc_for_the_script_to_localize():
    moment = datetime(2026, 3, 1, 10, 30, tzinfo=timezone(timedelta(hours=2)))
    shown = Template("{% load pages %}{% when at %}").render(Context({"at": moment}))
    assert words(shown) == ["01", "Mar", "2026,", "08:30", "UTC"]
    assert datetime.fromisoformat(re.search('datetime="(.*?)"', shown)[1]) == moment.astimezone(UTC)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (12, "12 ms"),
        (1500, "1.5 s"),
        (59_700, "1 min"),
        (timedelta(hours=26, seconds=9), "1 d 2 h"),
    ],
)
def test_durations(value, expected):
    assert duration(value) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [(0, "$0.00"), (1e-6, "<$0.0001"), (0.0042, "$0.0042"), (Decimal("1234.5"), "$1,234.50")],
)
def test_money(value, expected):
    assert usd(value) == expected
