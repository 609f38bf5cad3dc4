"""Undoes the disguises that hide text from a pattern, and finds the way back to the original."""

import re
import unicodedata
from array import array
from collections.abc import Callable
from functools import cached_property

from harnessweaver.providers.builtin.guards.scanning import windows

# Stands in an ASCII skeleton for a character that is neither a cased letter, a digit nor a space.
OTHER = "\x7f"

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_BLANK_LETTERS = "\u034f\u115f\u1160\u3164\uffa0"
_PUNCTUATION = {
    **dict.fromkeys("\u2018\u2019\u02bc", "'"),
    **dict.fromkeys("\u201c\u201d", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("€£¥₹₩₽", "$"),
}
_LOOKALIKES = dict(
    zip(
        "аеорсухіјѕԁАВЕКМНОРСТХІοινρΑΒΕΗΙΚΜΝΟΡΤΧıøłß",
        "aeopcyxijsdABEKMHOPCTXIoivpABEHIKMNOPTXiols",
        strict=True,
    )
)
_REMEMBERED_CHARACTERS = 20_000


class Folding(dict[int, str]):
    """A table for `str.translate` that works each character out when it first meets it."""

    def __init__(self, fold_character: Callable[[str], str]) -> None:
        super().__init__({code: chr(code) for code in range(128)})
        self._fold_character = fold_character

    def __missing__(self, code: int) -> str:
        folded = self._fold_character(chr(code))
        if len(self) < _REMEMBERED_CHARACTERS:
            self[code] = folded
        return folded

    def apply(self, text: str) -> str:
        if text.isascii():
            return text
        return "".join(_NOT_ASCII.sub(self._fold_run, piece) for _, piece in windows(text))

    def _fold_run(self, run: re.Match[str]) -> str:
        return run[0].translate(self)


class Folded:
    """A folded text that knows where each of its characters came from."""

    def __init__(self, original: str, folding: Folding) -> None:
        self.text = folding.apply(original)
        self._original = original
        self._folding = folding

    def start_of(self, index: int) -> int:
        """Where the character at `index` starts in the original."""
        return index if self.text is self._original else self._origins[index]

    def end_of(self, end: int) -> int:
        """Where the text before `end` ends in the original."""
        return self.start_of(end - 1) + 1

    @cached_property
    def _origins(self) -> "array[int]":
        table, origins = self._folding, array("q")
        for start, piece in windows(self._original):
            origins.extend([at for at, each in enumerate(piece, start) for _ in table[ord(each)]])
        origins.append(len(self._original))
        return origins


def _encodable(character: str) -> str:
    return "\ufffd" if unicodedata.category(character) == "Cs" else character


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Cf", "Me") or character in _BLANK_LETTERS:
        return ""
    if category == "Mn" and "VARIATION SELECTOR" in unicodedata.name(character, ""):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if character.isspace():
        return " " if category == "Zs" else "\n"
    return unicodedata.normalize("NFKC", _encodable(character)).replace(" ", "")


def _skeleton(character: str) -> str:
    # A footnote mark or a trademark sign must not become part of the number before it.
    if unicodedata.decomposition(character).startswith("<super>"):
        return OTHER
    return "".join(map(_nearest_ascii, unicodedata.normalize("NFD", _plain(character))))


def _nearest_ascii(character: str) -> str:
    if character.isascii():
        return character
    category = unicodedata.category(character)
    if category == "Mn":
        return ""
    unknown = "x" if category in ("Ll", "Lu") else OTHER
    return _PUNCTUATION.get(character) or _LOOKALIKES.get(character, unknown)


# As written, but for half surrogate pairs, which RE2 refuses.
VERBATIM = Folding(_encodable)
# Without invisible characters, and with ordinary digits, letters and spaces. Accents stay.
PLAIN = Folding(_plain)
# ASCII only: accents go too, and letters of other alphabets become the ones they resemble.
SKELETON = Folding(_skeleton)
