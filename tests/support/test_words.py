import pytest

from harnessweaver.support.words import stem, terms_of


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
    ],
)
def test_forms_of_a_word_share_a_stem(forms):
    assert len(set(map(stem, forms.split()))) == 1


@pytest.mark.parametrize("words", ["note not", "care car", "thing the", "plane plan"])
def test_different_words_stay_apart(words):
    assert len(set(map(stem, words.split()))) == 2


def test_small_words_count_only_when_there_are_no_others():
    assert (terms_of("Who is the CÉO?"), terms_of("Who is he?")) == (["ceo"], ["who", "is", "he"])
