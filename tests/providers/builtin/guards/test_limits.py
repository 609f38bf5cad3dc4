"""The guards that an app configures: patterns, topics and size."""

import pytest
from pydantic import ValidationError

from tests.support.guards import checked, guard, redacted


def test_a_pattern_sees_through_disguises_and_is_named_by_position():
    deny = guard("regex.deny", patterns=["never", r"PRJ-\d{4}"])
    result = checked(deny, "é \ud800 ＰＲ\u200bJ-１２３４ prj-1234")
    assert (result.action, result.reason) == ("block", "Found patterns[1].")
    assert result.content == "é \ud800 [REDACTED] prj-1234"


def test_a_pattern_may_look_for_the_disguise_itself():
    assert redacted(guard("regex.deny", patterns=[r"\x{200b}"], replacement=""), "a\u200bb") == "ab"


def test_ignore_case():
    assert (
        redacted(guard("regex.deny", patterns=["café"], ignore_case=True), "CAFÉ") == "[REDACTED]"
    )


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    assert checked(guard("regex.deny", patterns=["(a+)+$"]), "a" * 100_000 + "!").action == "allow"


def test_endless_matches_in_a_long_text_take_the_rest_with_them():
    result = checked(guard("regex.deny", patterns=["a"], replacement=""), "ab" * 1_000_000)
    assert result.content == "b" * 1_000


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(a", "missing"), (r"(a)\1", "backreferences"), ("a*", "empty")]
)
def test_an_unusable_pattern_is_refused_with_its_cause(pattern, cause):
    with pytest.raises(ValidationError, match=cause):
        guard("regex.deny", patterns=[pattern])


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("I will SUE.", "I will [REDACTED]."),
        ("An issue; we pursue it, suede and all.", "An issue; we pursue it, suede and all."),
        ("legal\n advice, legal", "[REDACTED], legal"),
        ("s\u200bｕe", "[REDACTED]"),
        ("C++ or proce\u0300s, not sueño", "[REDACTED] or [REDACTED], not sueño"),
        ("これは訴訟です", "これは[REDACTED]です"),
    ],
)
def test_topics_match_whole_words(text, left):
    topics = {"legal": ["sue", "legal advice", "procès", "訴訟"], "code": ["c++"]}
    assert redacted(guard("topic.deny", topics=topics), text) == left


def test_a_finding_names_the_topic_and_not_the_word():
    result = checked(guard("topic.deny", topics={"legal": ["sue"]}), "I will sue")
    assert (result.action, result.reason) == ("block", "Found legal.")


@pytest.mark.parametrize(
    ("settings", "action", "kept"),
    [
        ({"max_chars": 3, "max_bytes": 6}, "allow", None),
        ({"max_chars": 2}, "block", "éé"),
        ({"max_bytes": 3}, "block", "é"),
    ],
)
def test_size(settings, action, kept):
    result = checked(guard("size.limit", **settings), "ééé")
    assert (result.action, result.content) == (action, kept)


def test_size_needs_a_limit():
    with pytest.raises(ValidationError, match="max_chars, max_bytes or both"):
        guard("size.limit")
