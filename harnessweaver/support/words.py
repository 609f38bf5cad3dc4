"""Words as search and routing compare them, and how well a text answers a query."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

_STOP_WORDS = """a about am an and any are as at be been but by can could d did do does for from had
    has have he her his how i if in into is it its ll m me my of on or our please re s she should
    so t than that the their them then there these they this those to us ve was we were what when
    where which who why will with would you your"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_ACCENT = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
# Chinese and Japanese have no spaces, so each pair of characters counts as a word.
_UNSPACED = "\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff"
_WORD = re.compile(
    rf"(?=([{_UNSPACED}]{{2}}))|((?<![{_UNSPACED}])[{_UNSPACED}](?![{_UNSPACED}])|[^\W_{_UNSPACED}]+)"
)
_LONGEST_WORD = 64
_PLURAL = re.compile(r"(?<=\w\w[^sui])s$")
_TENSE = re.compile(r"(\w*[aeiouy]\w*?)(?:ing|(?<!e)ed)")
# Without it, note would be not and care would be car.
_KEEPS_ITS_E = re.compile(r"[^aeiou]*[aeiouy][^aeiouwxy]")
_DOUBLED = re.compile(r"(?<=\w\w)([b-df-hj-np-rtv-z])\1$")

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75


def words_of(text: str) -> list[str]:
    """The words of a text, without letter case or accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return [(pair or word)[:_LONGEST_WORD] for pair, word in _WORD.findall(text.casefold())]


def terms_of(text: str) -> list[str]:
    """The stems of the words that carry meaning; of all the words, if none does."""
    words = words_of(text)
    return [stem(word) for word in [word for word in words if word not in STOP_WORDS] or words]


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Drop English plurals and tenses: ships, shipped and shipping are all ship."""
    if len(word) <= 3 or not word.isalpha():
        return word
    word = _PLURAL.sub("", word)
    if tensed := _TENSE.fullmatch(word):
        word = tensed[1] + "e" * bool(_KEEPS_ITS_E.fullmatch(tensed[1]))
    if len(word) > 3 and not _KEEPS_ITS_E.fullmatch(word[:-1]):
        word = word.removesuffix("e")
    word = _DOUBLED.sub(r"\1", word)
    return f"{word[:-1]}i" if word.endswith("y") and len(word) > 3 else word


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
