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
_WORD_BREAK = re.compile(r"[_\-\s]+|(?<=[a-z0-9])(?=[A-Z])")
_ACRONYMS = frozenset({"api", "eur", "gbp", "iban", "id", "sku", "url", "usd", "vat"})


def _unseen(text: str) -> Iterator[re.Match[str]]:
    for match in _NOT_PLAIN.finditer(text):
        character, at = match[0], match.start()
        ends_line = text.startswith("\r\n", at)
        colours_emoji = character == "\ufe0f" and at and unicodedata.category(text[at - 1]) == "So"
        if ends_line or colours_emoji:
            continue
        if unicodedata.category(character) in _UNSEEN_CATEGORIES or _BLANK.match(character):
            yield match


def has_unseen(text: str) -> bool:
    return any(_unseen(text))


def _code_point(character: str) -> str:
    return f"U+{ord(character):04X}"


def inert(value: object) -> SafeString:
    """Escaped HTML, with a visible mark for each invisible or direction-changing character."""
    text = str(value)
    pieces, done = [], 0
    for match in _unseen(text):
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
    for match in _unseen(text):
        pieces += [text[done : match.start()], f"[{_code_point(match[0])}]"]
        done = match.end()
    return "".join(pieces) + text[done:]


def label(name: object) -> str:
    """`order_id` and `orderId` both read as "Order ID"."""
    words = [word.lower() for word in _WORD_BREAK.split(str(name)) if word]
    phrase = " ".join(word.upper() if word in _ACRONYMS else word for word in words)
    return phrase[:1].upper() + phrase[1:] or str(name)
