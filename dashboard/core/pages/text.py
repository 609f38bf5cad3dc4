"""Shows text from users and models as exactly what it is, and nothing more."""

import re
import unicodedata
from collections.abc import Iterator
from html import escape

from django.utils.html import format_html
from django.utils.safestring import SafeString

_NOT_PLAIN = re.compile(r"[^\t\n\x20-\x7e]")
# Controls, format characters, surrogates, private use, and separators other than the space.
_UNSEEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Zl", "Zp", "Zs"})
# Letters, marks, symbols and reserved code points that are drawn as nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\ufff0-\ufff8\ufffc\U000e0000-\U000e0fff]"
)
_FOREIGN = r"[^\x00-\x7f\u200b-\u200f\u2060]"
_RIGHT_TO_LEFT = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
# The invisible characters that ordinary writing uses, in the places where it uses them.
_SPELLING = re.compile(
    "|".join(
        [
            # Spaces of other widths, as before French punctuation, and Arabic number signs.
            r"[\u00a0\u2000-\u200a\u202f\u205f\u3000\u0600-\u0605\u06dd]",
            # A soft hyphen inside a word.
            r"(?<=\w)\u00ad(?=\w)",
            # Joiners and breaks in Persian, Indic scripts, Thai and emoji. A piece of a streamed
            # answer may begin or end with one, or be nothing else.
            rf"(?<={_FOREIGN})[\u200b-\u200d\u2060]|[\u200c\u200d](?={_FOREIGN})",
            r"\A[\u200c\u200d]\Z",
            # A mark of direction beside right-to-left writing. An override is never one.
            rf"(?<={_RIGHT_TO_LEFT})[\u200e\u200f\u061c]",
            rf"[\u200e\u200f\u061c](?=\W?{_RIGHT_TO_LEFT})",
            # One selector that picks the look of an emoji, a keycap or an ideograph.
            r"(?<![\x00-\x7f\ufe00-\ufe0f])[\ufe0e\ufe0f]|\ufe0f(?=\u20e3)",
            r"(?<=[\u3400-\u9fff])[\U000e0100-\U000e01ef]",
            # The flags of England, Scotland and Wales.
            r"(?<=\U0001f3f4)\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f",
        ]
    )
)
_WORD_BREAK = re.compile(r"[_\-\s]+|(?<=[a-z0-9])(?=[A-Z])")
_ACRONYMS = frozenset({"api", "eur", "gbp", "iban", "id", "sku", "url", "usd", "vat"})


def _unseen(text: str, *, in_prose: bool = False) -> Iterator[re.Match[str]]:
    usual = _SPELLING.finditer(text) if in_prose and not text.isascii() else ()
    spelling = {at for found in usual for at in range(*found.span())}
    for match in _NOT_PLAIN.finditer(text):
        character, at = match[0], match.start()
        ends_line = text.startswith("\r\n", at)
        colours_emoji = character == "\ufe0f" and at and unicodedata.category(text[at - 1]) == "So"
        if ends_line or colours_emoji or at in spelling:
            continue
        if unicodedata.category(character) in _UNSEEN_CATEGORIES or _BLANK.match(character):
            yield match


def has_unseen(text: str) -> bool:
    return any(_unseen(text))


def _code_point(character: str) -> str:
    return f"U+{ord(character):04X}"


def inert(value: object) -> SafeString:
    """Escaped HTML, with a mark for each invisible character that no language's spelling needs."""
    return _marked(str(value), in_prose=True)


def exact(value: object) -> SafeString:
    """Escaped HTML, with a mark for every invisible character. For what a person approves."""
    return _marked(str(value), in_prose=False)


def _marked(text: str, *, in_prose: bool) -> SafeString:
    pieces, done = [], 0
    for match in _unseen(text, in_prose=in_prose):
        name = unicodedata.name(match[0], "invisible character").capitalize()
        mark = format_html('<span class="unseen" title="{}">{}</span>', name, _code_point(match[0]))
        pieces += [escape(text[done : match.start()]), mark]
        done = match.end()
    # <bdi> keeps right-to-left text from reordering what stands around it.
    return SafeString(f"<bdi>{''.join(pieces)}{escape(text[done:])}</bdi>")


def revealed(value: object) -> str:
    """Like `inert`, but as plain text for places that take no markup, such as an attribute."""
    text = str(value)
    pieces, done = [], 0
    for match in _unseen(text, in_prose=True):
        pieces += [text[done : match.start()], f"[{_code_point(match[0])}]"]
        done = match.end()
    return "".join(pieces) + text[done:]


def label(name: object) -> str:
    """`order_id` and `orderId` both read as "Order ID"."""
    words = [word.lower() for word in _WORD_BREAK.split(str(name)) if word]
    phrase = " ".join(word.upper() if word in _ACRONYMS else word for word in words)
    return phrase[:1].upper() + phrase[1:] or str(name)
