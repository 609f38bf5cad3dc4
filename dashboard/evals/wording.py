"""Verdicts and replayed decisions, as the pages say them."""

from dataclasses import dataclass

from dashboard.runs.timeline.wording import control_named
from harnessweaver.evals.whatif import VERDICT_WORDS, Verdict

_NO_LONGER = "No longer: "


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


def subject_of(decision: str) -> str:
    """`policy.rules[cap] blocks` is about `policy.rules[cap]`."""
    return decision.partition(" ")[0]


def in_plain_words(decision: str) -> str:
    """`policy.rules[cap] blocks` reads "The policy rule “cap” blocks"."""
    rest = decision.removeprefix(_NO_LONGER)
    subject = subject_of(rest)
    named = control_named(subject)
    if named == f"“{subject}”":
        return decision
    said = named + rest.removeprefix(subject)
    return _NO_LONGER + said if rest != decision else said[0].upper() + said[1:]
