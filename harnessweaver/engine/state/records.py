"""What the journal knows of one call, gathered from that call's rows.

A call is stored under its *place*, `<scope>#<number>`, which names it on the timeline and in
requests but plays no part in finding it again. The row at the place is the call's result. What
happened on the way there is in rows at `<place>:<part>`.
"""

import re
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple, Self

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import JournalEntry

# In format 1 a place was a path: `/step` for a scope, `~2` for a task, and `/3.7` for the calls
# inside call 3, made under the fence 7.
_FORMAT_1_TASK = re.compile(r"~(\d+)")
_FORMAT_1_INNER = re.compile(r"(?P<path>.*)/(?P<number>\d+)\.\d+(?:~\d+)*")
_KIND_OF_PART = {"intent": "tool", "child_started": "child"}


class Outcome(StrEnum):
    """How one attempt at a write ended. The values are those of the timeline's notes."""

    # The intent is committed and nothing more is known: it is under way, or its process died.
    STARTED = auto()
    NOT_STARTED = auto()
    # The tool raised ToolError, which means that nothing happened.
    FAILED = auto()
    UNKNOWN = auto()
    DONE = auto()


# The kind of row that settles an attempt. An attempt that is done needs none: the result says so.
OUTCOME_ROWS = {
    Outcome.NOT_STARTED: "unstarted",
    Outcome.FAILED: "failed",
    Outcome.UNKNOWN: "unknown",
}
_OUTCOME_OF_ROW = {kind: outcome for outcome, kind in OUTCOME_ROWS.items()}


@dataclass(slots=True)
class Attempt:
    number: int
    outcome: Outcome = Outcome.STARTED
    # Why the outcome is unknown.
    reason: str | None = None


class Origin(NamedTuple):
    """Where in the run's code a call was made. It only decides among calls that are equal."""

    # The kind of the call's result, such as `model` or `tool`. Empty if it isn't known.
    kind: str
    # Which of the tasks that ran side by side made it, and what that task had been told before.
    fork: str = ""
    history: str = ""
    # The place of the call, or the name of the hook, inside which it was made.
    owner: str = ""

    def stored(self) -> str:
        return " ".join(self).rstrip()


@dataclass(slots=True, eq=False)
class CallRecord:
    place: str
    digest: str
    origin: Origin
    is_format_1: bool = False
    # Its position among the journal's records. None until it has a row.
    index: int | None = None
    result: JournalEntry | None = None
    parts: dict[str, JournalEntry] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    # The numbers of the rows with which it last started something outside, and finished.
    started_at: int = -1
    finished_at: int = -1

    @classmethod
    def first_seen_in(cls, row: JournalEntry) -> Self:
        place = row.place.partition(":")[0]
        if row.origin:
            return cls(place, row.digest, Origin(*row.origin.split(" ")))
        path = place.partition("#")[0]
        inner = _FORMAT_1_INNER.fullmatch(path)
        owner = f"{inner['path']}#{inner['number']}" if inner else ""
        fork = ".".join(_FORMAT_1_TASK.findall(path))
        return cls(place, row.digest, Origin("", fork, "", owner), is_format_1=True)

    @property
    def scope(self) -> str:
        return _FORMAT_1_TASK.sub("", self.place.partition("#")[0])

    @property
    def is_finished(self) -> bool:
        return self.result is not None

    @property
    def open_attempts(self) -> list[Attempt]:
        """The attempts that may have changed something."""
        harmless = (Outcome.NOT_STARTED, Outcome.FAILED)
        return [attempt for attempt in self.attempts if attempt.outcome not in harmless]

    @property
    def may_have_written(self) -> bool:
        """A child run counts as a write unless it is known to have ended without one."""
        if self.origin.kind in ("child", "submitted"):
            ended = self.value_of("ended")
            return ended["wrote"] if ended else self.is_finished or "started" in self.parts
        return bool(self.open_attempts)

    def value_of(self, part: str) -> Json:
        row = self.parts.get(part)
        return None if row is None else row.value

    def values_of_kind(self, kind: str) -> list[Json]:
        return [row.value for row in self.parts.values() if row.kind == kind]

    def apply(self, row: JournalEntry, number: int) -> None:
        part = row.place.partition(":")[2]
        if self.is_format_1 and not self.origin.kind:
            kind = _KIND_OF_PART.get(row.kind, "") if part or row.kind == "error" else row.kind
            self.origin = self.origin._replace(kind=kind)
        if not part:
            self.result, self.finished_at = row, number
            return
        self.parts[part] = row
        if row.kind == "intent":
            self.attempts.append(Attempt(len(self.attempts)))
            self.started_at = number
        elif row.kind == "child_started":
            self.started_at = number
        elif row.kind in _OUTCOME_OF_ROW and self.attempts:
            self.attempts[-1].outcome = _OUTCOME_OF_ROW[row.kind]
            self.attempts[-1].reason = row.value
        elif row.kind == "retry":
            self.result = None
        elif row.kind == "reopening":
            self.parts.pop("ended", None)
