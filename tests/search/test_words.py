import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harnessweaver.search.words import index_terms_of, stem, terms_of


@pytest.mark.parametrize(
    "forms",
    [
        "ship ships shipped shipping",
        "policy policies",
        "charge charges charged charging",
        "note notes noted noting",
        "use uses used using",
        "address addresses addressed",
        "cancel cancelled canceled",
        "box boxes",
        "try tries tried",
        "agree agreed",
    ],
)
def test_forms_of_a_word_share_a_stem(forms):
    assert len(set(map(stem, forms.split()))) == 1


@pytest.mark.parametrize("words", ["note not", "care car", "thing the", "plane plan", "news new"])
def test_different_words_stay_apart(words):
    assert len(set(map(stem, words.split()))) == 2


def test_small_words_count_only_when_there_are_no_others():
    assert (terms_of("Who is the CÉO?"), terms_of("Who is he?")) == (["ceo"], ["who", "is", "he"])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text() | st.text("a1 '@\"&\\_é\u0301\ud800\0猫はー환은الـَהไก้ำ๑काा्"))
def test_a_text_is_found_by_its_own_terms_and_none_can_be_an_operator(text):
    indexed = index_terms_of(text)
    assert set(terms_of(text)) <= set(indexed)
    assert all(term.split() == [term] for term in indexed)
    assert all(letter.isalnum() for letter in "".join(indexed) if letter.isascii())
