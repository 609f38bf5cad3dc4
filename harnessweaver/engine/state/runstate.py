"""A run's data while a process holds it."""

from datetime import timedelta

from harnessweaver.contract.base import format_duration
from harnessweaver.contract.clock import Clock
from harnessweaver.contract.durable import Claim
from harnessweaver.contract.envelope import Budget, Labels
from harnessweaver.contract.errors import DeadlineExceeded, HarnessError
from harnessweaver.contract.models import Message
from harnessweaver.contract.threads import Seen
from harnessweaver.contract.tools import ToolInfo
from harnessweaver.engine.state import placeholders
from harnessweaver.engine.state.halts import Cancelled
from harnessweaver.engine.state.journal import Journal
from harnessweaver.engine.state.meter import Meter, tighter
from harnessweaver.engine.state.output import Output
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.rehearsal import Rehearsal
from harnessweaver.engine.state.timeline import Timeline


class RunState:
    def __init__(
        self, claim: Claim, clock: Clock, *, records: bool, rehearsal: Rehearsal | None = None
    ) -> None:
        record = claim.run.record
        self.stored = claim.run
        self.clock = clock
        self.input = record.input
        self.progress = progress = Progress.load(claim.run.progress)
        self.journal = journal = Journal(claim.journal)
        recorded = rehearsal.recorded_placeholders() if rehearsal else None
        self.placeholders = placeholders.Placeholders(
            [*(recorded or ()), *placeholders.entries_in(claim.journal)],
            # The row goes into the same commit as the first text that holds its placeholder.
            lambda entry: journal.add_loose_row(placeholders.ROW_KIND, entry._asdict()),
        )
        # In a replay, what comes from outside was escaped when it was recorded.
        self.is_played_back = recorded is not None
        self.timeline = Timeline(record.run_id, clock, claim.trace, claim.last_seq)
        self.meter = Meter(record.run_id, progress, record.envelope.budget)
        self.output = Output(self.timeline, progress)
        # Once set, no further call starts, whatever a handler does with the exception.
        self.halt: HarnessError | None = Cancelled() if claim.cancel_requested else None
        # True until a child first waits. After that a worker may resume it, so it must wake its
        # parent itself.
        self.is_driven_by_parent = False
        self.rehearsal = rehearsal
        # The earlier turns of the run's thread, and what that thread is known to have read.
        self.history: tuple[Message, ...] = ()
        self._seen_by_thread = Seen()
        # Whether the journal also keeps what a replay needs.
        self.is_recorded = records and rehearsal is None
        left, labels = progress.seconds_left, progress.labels
        self.env = record.envelope.with_clock(clock).model_copy(
            update={
                "deadline": None if left is None else clock.now() + timedelta(seconds=left),
                "labels": Labels.model_validate(labels) if labels else record.envelope.labels,
            }
        )

    @property
    def parent_to_wake(self) -> str | None:
        return None if self.is_driven_by_parent else self.env.parent_run_id

    def stop(self, halt: HarnessError) -> HarnessError:
        """Make a halt final. The first one wins, and is returned for raising."""
        self.halt = self.halt or halt
        return self.halt

    def check_not_halted(self) -> None:
        if self.halt is not None:
            raise self.halt

    def out_of_time(self) -> HarnessError:
        limit = format_duration(self.env.budget.deadline or timedelta(0))
        message = f"The run passed its deadline of {limit}. Raise the budget's deadline."
        return self.stop(DeadlineExceeded(message, code="deadline_exceeded"))

    def check_deadline(self) -> None:
        if self.env.deadline is not None and self.clock.now() >= self.env.deadline:
            raise self.out_of_time()

    def tighten_budget(self, budget: Budget) -> None:
        if (lower := tighter(self.env.budget, budget)) is not self.env.budget:
            self.env = self.env.model_copy(update={"budget": lower})
            self.meter.budget = lower

    def save_time_left(self) -> None:
        """The deadline stands still while no process holds the run."""
        if self.env.deadline is not None:
            left = (self.env.deadline - self.clock.now()).total_seconds()
            self.progress.seconds_left = round(max(left, 0.0), 3)

    def label(self, *, untrusted: bool = False, private: bool = False, source: str = "") -> None:
        old = self.env.labels
        is_new_source = bool(source) and source not in old.sources
        if is_new_source or untrusted > old.untrusted_seen or private > old.private_seen:
            labels = Labels(
                data_class=old.data_class,
                untrusted_seen=old.untrusted_seen or untrusted,
                private_seen=old.private_seen or private,
                sources=(*old.sources, source) if is_new_source else old.sources,
            )
            self.env = self.env.model_copy(update={"labels": labels})
            self.progress.labels = labels.model_dump(mode="json", exclude_defaults=True)

    def take_on(self, seen: Seen) -> None:
        """What the run's thread has read, the run has read."""
        labels = Seen(labels=self.env.labels).joined(seen).labels
        self.env = self.env.model_copy(update={"labels": labels})
        self.progress.labels = labels.model_dump(mode="json", exclude_defaults=True) or None
        self.progress.inherit(seen.restrictions, seen.context_ids)
        self._seen_by_thread = seen

    def news_for_thread(self) -> Seen | None:
        """All that the run has read, if its thread has yet to learn of some of it."""
        if self.env.thread is None:
            return None
        known, progress = self._seen_by_thread, self.progress
        own = Seen(
            labels=self.env.labels,
            restrictions=progress.restrictions,
            context_ids=progress.quotable_ids,
        )
        self._seen_by_thread = known.joined(own)
        return None if self._seen_by_thread == known else own

    def label_result_of(self, tool: ToolInfo, *, untrusted: bool) -> None:
        private = any(access.startswith("pii") for access in tool.data_access)
        source = f"tool:{tool.name}" if untrusted or private else ""
        self.label(untrusted=untrusted, private=private, source=source)
