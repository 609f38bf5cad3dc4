"""A model's answer as HTML that can't run, load or hide anything."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape
from typing import TYPE_CHECKING, Any

from django.utils.safestring import SafeString

from dashboard.core.pages.text import revealed

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# A longer answer is shown as plain text, since a page parses many answers on each refresh.
MAX_CHARS = 50_000
# A relative link could lead to one of the dashboard's own addresses.
_LINK = re.compile(r"(https?://|mailto:)", re.IGNORECASE)
# The page has headings of its own above those of an answer.
_HEADING_OFFSET = 2


def as_html(text: str) -> SafeString:
    text = revealed(text)
    if len(text) > MAX_CHARS:
        return SafeString(f'<p class="text">{escape(text)}</p>')
    return SafeString(_parser().render(text))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class WebLinksOnly(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_LINK.match(url))

    parser = WebLinksOnly("commonmark", {"html": False, "breaks": True})
    parser.enable(["table", "strikethrough"])
    parser.add_render_rule("image", _image)
    parser.add_render_rule("link_open", _link)
    for edge in ("open", "close"):
        parser.add_render_rule(f"heading_{edge}", _heading)
    for cell in ("th", "td"):
        parser.add_render_rule(f"{cell}_open", _cell)
    return parser


def _image(renderer: Any, tokens: Sequence["Token"], at: int, *_: Any) -> str:
    """Loading an image would send its address, and whatever a model put in that, to a stranger."""
    described = f": {escape(tokens[at].content)}" if tokens[at].content else ""
    return f'<span class="muted">[Image not shown{described}]</span>'


def _link(renderer: Any, tokens: Sequence["Token"], at: int, *_: Any) -> str:
    """The title is the address, since a link's own words may say anything."""
    url = escape(str(tokens[at].attrs["href"]))
    return f'<a href="{url}" title="{url}" target="_blank" rel="noopener noreferrer nofollow">'


def _heading(renderer: Any, tokens: Sequence["Token"], at: int, *_: Any) -> str:
    level = min(int(tokens[at].tag[1]) + _HEADING_OFFSET, 6)
    return f"<h{level}>" if tokens[at].nesting > 0 else f"</h{level}>\n"


def _cell(renderer: Any, tokens: Sequence["Token"], at: int, *_: Any) -> str:
    """Alignment comes as an inline style, which the content security policy refuses."""
    is_right = "right" in str(tokens[at].attrs.get("style"))
    return f'<{tokens[at].tag} class="number">' if is_right else f"<{tokens[at].tag}>"
