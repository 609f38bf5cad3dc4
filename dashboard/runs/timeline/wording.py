"""Plain words for the runtime's names."""

import re

from dashboard.store.queue import RESTORED
from harnessweaver.contract.runs import TraceEvent
from harnessweaver.contract.threads import THREAD_HOLD

_SOURCES = (
    (r"guardrails\.(\w+)\[(.+)\]", "the {0} guard “{1}”"),
    (r"middleware\[(.+)\]", "the middleware “{0}”"),
    (r"policy\.rules\[(.+)\]", "the policy rule “{0}”"),
    (r"policy(?:\.default_effect)?", "the policy's default"),
    (r"validation\.rules\[(.+)\]", "the validation rule “{0}”"),
    (r"validation", "the check of the output"),
    (r"tools\[(.+)\]\.approval", "the approval rule of “{0}”"),
    (r"tools\[(.+)\]\.rate_limit.*", "the rate limit of the tool “{0}”"),
    (r"tools\[(.+)\]\.totals.*", "a running total of the tool “{0}”"),
    (r"tools\.totals\[total#\d+\]", "a running total"),
    (r"tools\.totals\[(.+)\]", "the running total “{0}”"),
    (r"tools\.trifecta", "the rule against the lethal trifecta"),
    (r"tools\.judge", "the tool judge"),
    ("spend_limits", "a spend limit"),
    (r"tools\.approval_by_risk.*", "the rule on risky tools"),
    (r"approvals\.tools", "the task's list of gated tools"),
    (r"budgets?\.(?:per_run\.)?(\w+)", "the budget “{0}”"),
    (r"governor", "the tool governor"),
)
_TASK_PREFIX = re.compile(r"^tasks\..+?\.(?=guardrails|middleware|budget|approvals)")

OUTCOMES = {
    "continue": "Changed it",
    "retry": "Asked for another try",
    "escalate": "Escalated",
    "suspend": "Asked for a person",
    "block": "Blocked",
}
GUARD_ACTIONS = {
    "redact": "Redacted",
    "repair": "Asked for a repair",
    "escalate": "Escalated",
    "require_approval": "Asked for a person",
    "block": "Blocked",
    "log_only": "Noted",
}
# That a tool returned is all that we know. Only its own system can say what it changed.
SIDE_EFFECTS = {
    "done": "Returned without an error",
    "failed": "Failed, and changed nothing",
    "unknown": "Outcome unknown",
    "not_started": "Not started",
}
CONFIRMED = "Went through, as a person confirmed"
# The runtime's notes: each one's title, and its summary where the note gives no reason.
NOTES = {
    "went_again": ("Started from the top", "To find its earlier calls. None is made twice"),
    "write_untaken": ("Earlier call of {tool}", ""),
    "approval_unused": ("{tool} was not carried out", ""),
    "loop_blocked": ("Held up every other run", ""),
    "model_retry": ("Model call tried again", ""),
}


def control_named(source: str) -> str:
    """`policy.rules[cap]` reads "the policy rule “cap”". An unknown path is only quoted."""
    return known_control_named(source) or f"“{source}”"


def known_control_named(source: str) -> str | None:
    short = _TASK_PREFIX.sub("", source)
    for pattern, words in _SOURCES:
        if match := re.fullmatch(pattern, short):
            return words.format(*match.groups())
    return None


def hold_named(hold: str) -> str:
    """Why a run is held, and what lets it go on."""
    if hold == RESTORED:
        return (
            "Held for review after a restore: the backup can't know what this run did later, "
            "so check its tools' own records before it goes on."
        )
    if hold == THREAD_HOLD:
        return "Waiting for an earlier turn of its thread; it starts when that turn has ended."
    kind, _, name = hold.partition(":")
    subject = f"the {kind} “{name}”" if name else f"this {kind}"
    return f"Held because an administrator paused {subject}; it goes on when the pause is lifted."


def control_title(source: str) -> str:
    return sentence_case(control_named(source).removeprefix("the "))


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def words_for(code: str) -> str:
    return sentence_case(code.replace("_", " "))


def note_words(trace: TraceEvent) -> tuple[str, str]:
    code = trace.code or "note"
    if code not in NOTES:
        return words_for(code), trace.reason or ""
    title, summary = NOTES[code]
    return title.format(tool=trace.details.get("tool", "a tool")), trace.reason or summary


def guard_summary(trace: TraceEvent) -> str:
    action = str(trace.details.get("action"))
    did = GUARD_ACTIONS.get(action, words_for(action))
    if trace.code == "guard_shadow":
        did = f"Only logged; would have {did.lower()}"
    return joined(did, ", ".join(trace.details.get("findings", ())) or trace.reason)


def route_summary(trace: TraceEvent) -> str:
    details = trace.details
    if "choice" not in details:
        return "No choice"
    is_guess = details.get("kind") == "probabilistic" and "confidence" in details
    sure = f", {details['confidence']:.0%} sure" if is_guess else ""
    default = " by default" if details.get("kind") == "default" else ""
    return f"Chose {details['choice']}{default}{sure}"


def joined(head: str, tail: str | None) -> str:
    return f"{head}: {tail}" if tail else head
