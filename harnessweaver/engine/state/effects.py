"""What became of a run's writes, as its timeline tells it. The journal is gone once a run ends."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.runs import TraceEvent
from harnessweaver.engine.state.journal import Journal
from harnessweaver.engine.state.records import Outcome
from harnessweaver.engine.state.writes import idempotency_key


@dataclass(slots=True)
class NotedWrite:
    """One call of a tool that writes, however many attempts it took."""

    outcome: Outcome
    # When its latest attempt ended.
    at: datetime
    tool: str | None = None
    # As the redacting guards left them.
    arguments: JsonObject | None = None
    masked: JsonObject | None = None
    # Those that are money, as people read them. An earlier release noted none.
    amounts: JsonObject | None = None
    key: str | None = None
    # It was cleared for a client to run, so `done` says nothing of what the tool did.
    for_client: bool = False


def noted_writes(trace: Iterable[TraceEvent]) -> dict[str, NotedWrite]:
    """By place, oldest first. A call that never started is not among them."""
    writes: dict[str, NotedWrite] = {}
    for note, at in ((e.details, e.at) for e in trace if e.code == "side_effect"):
        # A plugin's own event may have the same code.
        if "place" not in note or note.get("outcome") in (None, Outcome.NOT_STARTED):
            continue
        outcome = Outcome(note["outcome"])
        write = writes.setdefault(note["place"], NotedWrite(outcome, at))
        # No later attempt can undo one that is known to have gone through.
        if write.outcome is not Outcome.DONE:
            write.outcome, write.at = outcome, at
        write.tool = note.get("tool", write.tool)
        write.arguments = note.get("arguments", write.arguments)
        write.masked = note.get("masked", write.masked)
        write.amounts = note.get("amounts", write.amounts)
        write.key = note.get("key", write.key)
        write.for_client = note.get("for_client", write.for_client)
    return writes


def started_writes(run_id: str, rows: Iterable[JournalEntry]) -> dict[str, tuple[str | None, str]]:
    """By place, the tool and the key of each write whose intent is the last that is known of it.

    After a crash, the timeline has nothing of them until a process takes the run up again.
    """
    started = {}
    for place, record in Journal(rows).records.items():
        last = record.attempts[-1] if record.attempts else None
        if last is not None and last.outcome is Outcome.STARTED and not record.is_finished:
            # Format 1 didn't store the call.
            call = (record.value_of(f"start{last.number}") or {}).get("call", {})
            started[place] = call.get("name"), idempotency_key(run_id, record)
    return started
