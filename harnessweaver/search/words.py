"""Words as search and routing compare them, and how well a text answers a query.

The dashboard stores what `index_terms_of` returns. A change to it needs a migration that calls
`dashboard.knowledge.indexing.reindex`.
"""

import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import regex

_STOP_WORDS = """a about am an and any are as at be been but by can could d did do does for from had
    has have he her his how i if in into is it its ll m me my of on or our please re s she should
    so t than that the their them then there these they this those to us ve was we were what when
    where which who why will with would you your"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# Marks that writers may leave out. Others, such as Hindi's vowel signs, are part of the spelling.
_OPTIONAL_MARK = regex.compile(
    r"[\u0300-\u036f\u0640\u093c\p{Default_Ignorable_Code_Point}]"
    r"|(?=\p{M})[\p{Block=Hebrew}\p{Block=Arabic}]"
)
# Letters that are typed for one another, and that Unicode doesn't decompose.
_SAME_LETTERS = str.maketrans("ıłøđىیکة", "ilodييكه")  # noqa: RUF001
_DIGIT = regex.compile(r"(?![0-9])\d")

# These scripts put no spaces between words, or in Korean none between a word and its particles.
_CJK = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\u30fc]"
_SOUTHEAST_ASIAN = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = r"[\p{L}\p{N}]"
_RUN = regex.compile(
    rf"(?V1)([[{_CJK}{_SOUTHEAST_ASIAN}]&&[\p{{L}}\p{{M}}\p{{Nl}}]]+)"
    rf"|({_LETTER}[[{_LETTER}\p{{M}}]--{_CJK}--{_SOUTHEAST_ASIAN}]*)"
)
# A letter with its marks. Thai and Lao also write some vowels as letters before or after it.
_CHARACTER = regex.compile(r"\p{Logical_Order_Exception}?.[\p{M}\u0e30\u0e32\u0eb0\u0eb2]*")
# A word of one character that no pair would show: a kanji among kana, or a Korean syllable that
# only particles follow.
_SHORT_WORD = regex.compile(
    r"(?<!\p{Han})\p{Han}(?!\p{Han})|^\p{Hangul}"
    r"(?=들?(?:[은는이가을를의에도만로와과]|으로|에서|에게|부터|까지|보다|처럼|입니다|이다|이에요|예요){1,2}$)"
)
_HANGUL = regex.compile(r"\p{Hangul}")
_LONGEST_WORD = 64

_ARABIC = regex.compile(r"\p{Arabic}+")
# Snowball keeps the article after "and", and on short words. It is removed as often as it occurs,
# since some words begin with the same two letters.
_ARABIC_ARTICLE = regex.compile(r"^(?:[وف]?(?:[بك]?ال|لل)(?=..))+")
# Hebrew's article and prepositions are single letters, which may also be a word's own.
_HEBREW_PREFIXES = regex.compile(r"[והבכלמש]{1,3}(?=\p{Hebrew}{3})")

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75


def words_of(text: str) -> list[str]:
    """The words of a text, without letter case or accents.

    Where a script has no spaces between words, each pair of characters counts as one.
    """
    words: list[str] = []
    for unspaced, word in _RUN.findall(_folded(text)):
        words += _pairs(unspaced) if unspaced else _with_and_without_prefixes(word)
    return [word[:_LONGEST_WORD] for word in words]


def terms_of(text: str) -> list[str]:
    """What to look up for a query: the stems of its telling words, or of all if none is."""
    words = words_of(text)
    return [stem(word) for word in [word for word in words if word not in STOP_WORDS] or words]


def index_terms_of(text: str) -> list[str]:
    """What a text can be found by: its terms, and each character that may be a word by itself."""
    if text.isascii():
        return terms_of(text)
    runs = (unspaced for unspaced, _ in _RUN.findall(_folded(text)))
    characters = (character for run in runs for character in _CHARACTER.findall(run))
    return terms_of(text) + [each[:_LONGEST_WORD] for each in characters if not _HANGUL.match(each)]


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """An English or Arabic word without its affixes: ships, shipped and shipping are all ship."""
    import snowballstemmer

    # A stemmer holds the word that it works on, so threads can't share one.
    if word.isascii() and word.isalpha():
        return str(snowballstemmer.stemmer("english").stemWord(word))
    if _ARABIC.fullmatch(word):
        return snowballstemmer.stemmer("arabic").stemWord(_ARABIC_ARTICLE.sub("", word)) or word
    return word


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = _OPTIONAL_MARK.sub("", unicodedata.normalize("NFKD", text))
    text = _DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], digit[0])), text)
    return unicodedata.normalize("NFC", text).casefold().translate(_SAME_LETTERS)


def _pairs(run: str) -> list[str]:
    pairs = [first + second for first, second in pairwise(_CHARACTER.findall(run))]
    return [*pairs, *_SHORT_WORD.findall(run)] if pairs else [run]


def _with_and_without_prefixes(word: str) -> Iterator[str]:
    yield word
    if prefixes := _HEBREW_PREFIXES.match(word):
        yield from (word[start:] for start in range(1, prefixes.end() + 1))


def rarity(holding: int, total: int) -> float:
    """BM25's weight for a term that `holding` of `total` texts have."""
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))


def bm25(texts: Sequence[Sequence[str]], weights: Mapping[str, float]) -> list[float]:
    """Score texts, given as their terms, against a query's terms and their rarity."""
    usual_length = sum(map(len, texts)) / max(len(texts), 1) or 1
    scores = []
    for terms in texts:
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(terms) / usual_length)
        counts = [(weights[term], terms.count(term)) for term in sorted(weights.keys() & terms)]
        scores.append(math.fsum(weight * count / (count + damping) for weight, count in counts))
    return scores
