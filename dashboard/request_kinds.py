"""How each kind of request is ranked, named and answered on the pages.

A new kind needs a description here, and a template `approvals/kinds/<kind>.html` for the main
column of its page. What its answers do is the engine's business, in `harnessweaver/engine/waits`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harnessweaver.contract.approvals import Answer, RequestKind


@dataclass(frozen=True, slots=True)
class Choice:
    """One answer: its button, what pressing it does, and how it reads afterwards."""

    button: str
    icon: str
    # As in "Approved by Fiona".
    given: str
    help: str = ""
    # It ends the run, or refuses the call.
    is_refusal: bool = False
    # A template with the fields that go with this answer.
    fields: str = ""


@dataclass(frozen=True, slots=True)
class Kind:
    title: str
    # The heading above the answers.
    question: str
    # The title of its row on the timeline, and what follows "Waiting for finance". In both,
    # `{what}` is the call.
    step: str
    awaited: str
    choices: Mapping[Answer, Choice]
    # Those that read otherwise once the request has outlived its run.
    choices_after_run: Mapping[Answer, Choice] = field(default_factory=dict)
    # A kind with an icon is marked by that and by its title, in place of its tool's risk.
    icon: str = ""
    comes_first: bool = False
    # Why it can't be answered together with others, if it can't.
    not_in_bulk: str = ""
    # A template that takes the place of the usual form with a reason and buttons.
    form: str = ""


APPROVAL = Kind(
    title="Request",
    question="Your answer",
    step="Approval of {what}",
    awaited="to approve {what}",
    choices={
        "approve": Choice("Approve", "check", "Approved"),
        "edit": Choice("Edit", "edit", "Edited"),
        "reject": Choice("Reject", "x", "Rejected", is_refusal=True),
    },
)
UNKNOWN_OUTCOME = Kind(
    title="Unknown outcome",
    question="What happened?",
    step="Outcome of {what}",
    awaited="to say whether {what} went through",
    choices={
        "happened": Choice(
            "It went through",
            "check",
            "Confirmed as done",
            "The run goes on with this as the result.",
            fields="approvals/result.html",
        ),
        "not_happened": Choice(
            "It did not go through",
            "x",
            "Confirmed as not done",
            "It is recorded as having changed nothing.",
        ),
        "retry": Choice(
            "Run it again",
            "retry",
            "Sent again",
            "It takes the same approvers as the call did. If the first attempt did go through, it "
            "happens twice.",
        ),
        "stop": Choice(
            "Stop the run",
            "stop",
            "Stopped",
            "Nothing more is tried, and nothing is undone.",
            is_refusal=True,
        ),
    },
    choices_after_run={
        "happened": Choice(
            "It went through",
            "check",
            "Confirmed as done",
            "It is recorded as done. The run has ended, and only a retry would use this result.",
            fields="approvals/result.html",
        ),
        "stop": Choice(
            "It can't be found out",
            "stop",
            "Closed as unknown",
            "The question is closed, and the outcome stays unknown for good.",
            is_refusal=True,
        ),
    },
    icon="question",
    comes_first=True,
    not_in_bulk="Its outcome is unknown, so it needs an answer of its own.",
)
DIVERGED = Kind(
    title="Possible repeat",
    question="Is this a second, separate call?",
    step="Possible repeat of {what}",
    awaited="to say whether {what} repeats an earlier call",
    choices={
        "continue": Choice(
            "It is separate: go on",
            "arrow-right",
            "Confirmed as separate",
            "The earlier call stands, and the new one is made as well, after any approval that it "
            "needs. If both are for the same thing, it happens twice.",
        ),
        "retry": Choice(
            "Check again",
            "retry",
            "Sent back to be checked again",
            "Choose this once your engineers have undone their change. Nothing that is done is "
            "repeated, and if the calls still differ you are asked again.",
        ),
        "stop": Choice(
            "Stop the run",
            "stop",
            "Stopped",
            "The new call is not made. The earlier one is not undone.",
            is_refusal=True,
        ),
    },
    icon="copy",
    comes_first=True,
    not_in_bulk="It may repeat an earlier call, so it needs an answer of its own.",
)
QUESTION = Kind(
    title="Question",
    question="Answer",
    step="Question",
    awaited="to answer a question",
    choices={"answer": Choice("Send the answer", "check", "Answered")},
    icon="question",
    not_in_bulk="It is a question, so it needs an answer of its own.",
    form="approvals/question_form.html",
)
# Nobody answers a timer, so it is in no inbox and has no page. Its run's page tells of it.
TIMER = Kind(title="Timer", question="", step="Sleep", awaited="", choices={}, icon="clock")

REQUEST_KINDS: Mapping[RequestKind, Kind] = {
    "approval": APPROVAL,
    "unknown_outcome": UNKNOWN_OUTCOME,
    "diverged": DIVERGED,
    "question": QUESTION,
    "timer": TIMER,
}
