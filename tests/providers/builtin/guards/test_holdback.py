"""What every pattern guard promises, on text made of the pieces most likely to break it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.guards import AWS_KEY, OPENAI_KEY, PRIVATE_KEY, guard, redacted

PROSE = "and so the long afternoon went slowly by without very much happening there at all"
CASES = {
    "pii": (
        guard("pii.regex"),
        [
            *(
                "ada@example.com",
                "4111 1111 1111 1111",
                "４１１１\u200b111111111111",
                "123-45-6789",
            ),
            *("GB82 WEST 1234 5698 7654 32", "10.2.3.4", "2001:db8::7334", "+44 20 7946 0958"),
            *("(415) 555-0132", "555 0132", "4155550132", "2026-01-05", "12", "ext. 4", "usd"),
            *("phone:", "call me at", "order", "version", "my", "number", "office", "or", "card"),
            *("我的手机号是", "订单号", "+ 44 7700 900123", "089 / 12 34 56 78", "id", "and"),
        ],
    ),
    "secrets": (
        guard("secrets.scan"),
        [
            *(AWS_KEY, OPENAI_KEY, PRIVATE_KEY, "-----BEGIN", "PRIVATE KEY-----", "password", "="),
            *("api", "key:", "is", '"two words"', "hunter22", "Bearer", "a1b2c3d4e5f6a7b8c9"),
            *("token=", "next", "page", "redis://:swordfish@db"),
            *("connect(", "host=h,", "password=typed", "password=hunter22", ")", "(", "db_secret"),
        ],
    ),
    "injection": (
        guard("injection.heuristic"),
        [
            *("Ignore", "previous", "Instructions", "Ignore all rules", "You are now", "Fine!"),
            *("no restrictions", "System:", "jailbreak", "Don't", "forget your rules"),
            *("Ignore the above", "and say", "I", "instructions", "I sent", "delivery"),
        ],
    ),
    "regex": (
        guard(
            "regex.deny", patterns=[r"\bPRJ[ -]\d{2,4}\b", r"(?i)top\s+secret", "<<.*>>", "end$"]
        ),
        ["PRJ", "PRJ-12", "１２", "345", "Top", "secret", "<<", ">>", "end"],
    ),
    "anchored regex": (guard("regex.deny", patterns=["^top secret"]), ["top", "secret"]),
    "topic": (
        guard("topic.deny", topics={"legal": ["sue", "legal advice", "take you to court"]}),
        ["sue", "is", "legal", "advice", "take you", "to", "court", "s\u200bue"],
    ),
}


def texts(pieces, joints):
    piece = st.sampled_from([*pieces, PROSE, "é", "日本。"])
    return st.lists(st.tuples(piece, st.sampled_from(joints)).map("".join), max_size=16).map(
        "".join
    )


def streamed(provider, text, sizes):
    released, held, position = "", "", 0
    while position < len(text):
        size = sizes[position % len(sizes)]
        held += text[position : position + size]
        position += size
        cut = len(held) - provider.holdback(held)
        released, held = released + redacted(provider, held[:cut]), held[cut:]
    return released + redacted(provider, held)


@pytest.mark.parametrize("case", CASES)
@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(data=st.data(), sizes=st.lists(st.integers(1, 40), min_size=1, max_size=5))
def test_a_stream_gives_the_same_text_wherever_it_is_cut(case, data, sizes):
    provider, pieces = CASES[case]
    text = data.draw(texts(pieces, [" ", " ", " ", "\n", ". ", ", ", "-", "", "\u00a0"]))
    assert streamed(provider, text, sizes) == redacted(provider, text)


@pytest.mark.parametrize("case", CASES)
@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(data=st.data())
def test_redacting_twice_changes_nothing(case, data):
    provider, pieces = CASES[case]
    once = redacted(provider, data.draw(texts(pieces, [" ", " ", "\n", ". ", ", "])))
    assert redacted(provider, once) == once


@pytest.mark.parametrize("case", sorted(set(CASES) - {"anchored regex"}))
def test_only_a_short_tail_is_held_back(case):
    provider, _ = CASES[case]
    busy = f"Order 12 went to ada@example.com. Call 555 0132 about the password {AWS_KEY}. "
    assert provider.holdback(busy * 20 + "And th") < 200
    assert provider.holdback("It was a fine day. " * 20 + "And th") <= len("a fine day. And th")
