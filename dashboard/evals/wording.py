"""Verdicts and replayed decisions, as the pages say them."""

import re
from dataclasses import dataclass

from dashboard.runs.timeline.wording import known_control_named, sentence_case
from harnessweaver.evals.whatif import VERDICT_WORDS, Verdict

# What may be a control's path in the spec. One without a dot or a bracket, such as `governor`,
# counts only at the start of a text, since elsewhere it could be an ordinary word.
_PATH = re.compile(r"(?<!\S)[\w-]+[.\[]\S+|^\S+")


@dataclass(frozen=True, slots=True)
class Look:
    # These follow a count of runs.
    words: str
    badge: str
    tone: str
    icon: str


LOOKS: dict[Verdict, Look] = {
    "blocked": Look(VERDICT_WORDS["blocked"], "Blocked", "danger", "block"),
    "needs_approval": Look(VERDICT_WORDS["needs_approval"], "Needs approval", "warn", "clock"),
    "needs_no_approval": Look(VERDICT_WORDS["needs_no_approval"], "No approval", "info", "play"),
    "unknown": Look(VERDICT_WORDS["unknown"], "Can't be told", "violet", "question"),
    "changed": Look(VERDICT_WORDS["changed"], "Changed", "accent", "route"),
    "same_end": Look(VERDICT_WORDS["same_end"], "Same end", "neutral", "route"),
    "already": Look(VERDICT_WORDS["already"], "Not this draft", "neutral", "info"),
    "same": Look(VERDICT_WORDS["same"], "The same", "ok", "check-circle"),
}


def first_control_in(text: str) -> str | None:
    """The path of the first control that a decision or a gap mentions."""
    return next(filter(known_control_named, _PATH.findall(text)), None)


def in_plain_words(text: str) -> str:
    """`policy.rules[cap] blocks` reads "The policy rule “cap” blocks"."""

    def named(path: re.Match[str]) -> str:
        if (name := known_control_named(path[0])) is None:
            return path[0]
        return name if path.start() else sentence_case(name)

    return _PATH.sub(named, text)
