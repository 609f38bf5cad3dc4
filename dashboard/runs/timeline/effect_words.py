"""A run's effects in words, for its headline and for lists. They claim only what is known."""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.text import get_text_list

from dashboard.runs.effects import Effect
from dashboard.runs.timeline.wording import CONFIRMED, SIDE_EFFECTS

_MOST_NAMED = 3


class Words(NamedTuple):
    tone: str
    # For a row of its own; before its name in the list of runs; and in the headline.
    outcome: str
    prefix: str
    sentence: str


# By outcome and by whether a person settled it, with what matters most first.
_WORDS = {
    ("unknown", False): Words(
        "warn",
        SIDE_EFFECTS["unknown"],
        "Outcome unknown",
        "It is not known whether {} went through.",
    ),
    ("done", False): Words(
        "accent", SIDE_EFFECTS["done"], "Called", "It called {}, which returned without an error."
    ),
    ("done", True): Words(
        "accent", CONFIRMED, "Went through", "A person confirmed that {} went through."
    ),
    ("failed", False): Words(
        "neutral",
        SIDE_EFFECTS["failed"],
        "Failed",
        "It tried {}, which failed and changed nothing.",
    ),
    ("failed", True): Words(
        "neutral",
        "Did not go through, as a person confirmed",
        "Did not go through",
        "A person confirmed that {} did not go through.",
    ),
}
_CLEARED = Words(
    "accent",
    "Cleared for the client",
    "Cleared",
    "It cleared {} for the client to run. Whether the client did is not known here.",
)
_RANKED = [*_WORDS.values(), _CLEARED]


def words_of(effect: Effect) -> Words:
    if effect.for_client and effect.outcome == "done":
        return _CLEARED
    return _WORDS[effect.outcome, effect.settled_by is not None]


def in_sentences(effects: Sequence[Effect]) -> str:
    """Empty for a run that has none."""
    sentences = []
    for words in _RANKED:
        names = [_named(each, "“{}”") for each in effects if words_of(each) is words]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more"]
        if names:
            sentences.append(words.sentence.format(get_text_list(list(names), "and")))
    return " ".join(sentences)


def in_brief(effects: Sequence[Effect]) -> tuple[str, str] | None:
    """The tone and the words of the effect that matters most."""
    if not effects:
        return None
    first = min(effects, key=lambda effect: _RANKED.index(words_of(effect)))
    words, more = words_of(first), f", and {len(effects) - 1} more" if effects[1:] else ""
    return words.tone, f"{words.prefix}: {_named(first, '{}')}{more}"


def _named(effect: Effect, quoting: str) -> str:
    if effect.tool is None:
        return "a tool in a child run"
    name = quoting.format(effect.tool)
    return f"{name} ({effect.amount})" if effect.amount else name
