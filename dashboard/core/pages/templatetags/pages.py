"""`{% load pages %}`: the tags and filters of the design system."""

from datetime import UTC, datetime
from functools import lru_cache

from django import template
from django.contrib.messages.storage.base import Message
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dashboard.core.pages import figures, text, values
from dashboard.core.pages.icons import icon

register = template.Library()

register.filter("inert", text.inert)
register.filter("exact", text.exact)
register.filter("revealed", text.revealed)
register.filter("label", text.label)
register.filter("fields", values.fields)
register.filter("exact_fields", values.exact_fields)
register.filter("pretty_json", values.pretty_json)
register.filter("duration", figures.duration)
register.filter("usd", figures.usd)
register.simple_tag(icon)

_WORDS_BY_TONE = {
    "ok": ("completed", "approved", "edited", "resolved", "passed", "done"),
    "info": ("running", "medium"),
    "warn": ("awaiting_approval", "waiting", "high", "paused", "unknown", "warning"),
    "danger": ("failed", "blocked", "rejected", "critical", "error"),
    "violet": ("escalated", "unknown_outcome", "diverged", "question"),
}
_TONES = {word: tone for tone, words in _WORDS_BY_TONE.items() for word in words}
_TIME_STYLES = {
    "full": "%d %b %Y, %H:%M UTC",
    "relative": "%d %b %Y, %H:%M UTC",
    "clock": "%H:%M:%S UTC",
    "date": "%d %b %Y",
}


@register.filter
def tone(word: object) -> str:
    """The tone of a status or a risk, for `class="tone-…"`."""
    return _TONES.get(str(word), "neutral")


@register.filter
def flash(message: Message) -> SafeString:
    """The admin writes its messages as HTML, and they may be shown on any page that comes next."""
    said = message.message
    return said if isinstance(said, SafeString) else text.inert(said)


@register.filter
def initials(name: object) -> str:
    return "".join(word[0] for word in text.label(name).split()[:2]).upper()


@register.simple_tag
@lru_cache(256)
def badge(word: object, caption: str = "") -> SafeString:
    return format_html(
        '<span class="badge dot tone-{}">{}</span>', tone(word), caption or text.label(word)
    )


@register.simple_tag
def when(moment: datetime | None, style: str = "full") -> SafeString:
    """In UTC, until times.js puts it in the reader's zone."""
    if not moment:
        return format_html('<span class="muted">{}</span>', "\N{EN DASH}")
    moment = moment.astimezone(UTC)
    exact, said = moment.isoformat(timespec="milliseconds"), moment.strftime(_TIME_STYLES[style])
    return SafeString(f'<time datetime="{exact}" data-style="{style}">{said}</time>')


@register.simple_block_tag
def banner(content: SafeString, tone: str = "info", icon_name: str = "") -> SafeString:
    usual = {"ok": "check-circle", "warn": "alert", "danger": "alert"}.get(tone, "info")
    return format_html(
        '<div class="banner tone-{}">{}<div>{}</div></div>', tone, icon(icon_name or usual), content
    )


@register.simple_block_tag
def empty_state(content: SafeString, icon_name: str, title: str) -> SafeString:
    return format_html(
        '<div class="empty"><span class="emblem">{}</span><h2>{}</h2>{}</div>',
        icon(icon_name),
        title,
        content,
    )
