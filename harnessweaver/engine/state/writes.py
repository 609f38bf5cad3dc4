"""A run's writes as people are told of them: on the timeline, and in requests."""

from collections.abc import Iterable, Iterator

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.state.journal import Journal
from harnessweaver.engine.state.records import CallRecord, Outcome
from harnessweaver.engine.state.timeline import Timeline
from harnessweaver.support.jsonsafe import digest_of

CUT_SHORT = "was cut short when its process stopped"


def idempotency_key(run_id: str, record: CallRecord) -> str:
    """The key in the call's first intent. Each record has its own, so equal calls are two calls."""
    if not record.attempts:
        return f"hw_{digest_of([run_id, record.place, record.digest])}"
    # Format 1 stored no key, and made it from the place alone.
    key: str | None = (record.value_of("start0") or {}).get("key")
    return key or f"hw_{digest_of([run_id, record.place])}"


def child_id(record: CallRecord) -> str | None:
    """The id under which a child run was started, if it was."""
    started = record.value_of("started")
    # Format 1 stored only the id.
    run_id: str | None = started["run_id"] if isinstance(started, dict) else started
    return run_id


def call_of(record: CallRecord, timeline: Timeline) -> ToolCall:
    """What a write was. Format 1 kept that only on the timeline, with the arguments redacted."""
    started = record.value_of("started") or record.value_of(f"start{len(record.attempts) - 1}")
    if isinstance(started, dict) and "call" in started:
        return ToolCall(id=record.place, **started["call"])
    told: JsonObject = {}
    for event in timeline.trace:
        if event.details.get("place") == record.place:
            told |= event.details
    name = told.get("tool") or told.get("task") or "A call"
    return ToolCall(id=record.place, name=name, arguments=told.get("arguments", {}))


def in_common(one: ToolCall, other: ToolCall) -> set[str]:
    """Nothing for calls of different tools. Otherwise the tool, and each value that they share."""
    if one.name != other.name:
        return set()
    return {"tool", *_equal_parts(one.arguments, other.arguments, [])}


def _equal_parts(one: Json, other: Json, path: list[str]) -> Iterator[str]:
    """Each by a digest of its path, since a key may be long, or be personal data."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one.keys() & other.keys():
            yield from _equal_parts(one[key], other[key], [*path, key])
    elif one == other:
        yield digest_of(path)


def note_write(
    timeline: Timeline, code: str, record: CallRecord, reason: str | None, **details: object
) -> None:
    key = idempotency_key(timeline.run_id, record) if record.attempts else None
    about = {"place": record.place, "key": key, **details}
    if "tool" not in about:
        about["tool"] = call_of(record, timeline).name
    timeline.note(code, about, reason=reason)


def note_cut_short(journal: Journal, timeline: Timeline) -> None:
    """At a run's end, for the writes that a crash interrupted and that no pass has met since.

    The journal is about to go, and with it the only sign that they may have happened.
    """
    for record in journal.records.values():
        last = record.attempts[-1] if record.attempts else None
        if last is not None and last.outcome is Outcome.STARTED and not record.is_finished:
            journal.settle_attempt(record, Outcome.UNKNOWN, CUT_SHORT)
            reason = "Its process stopped while it ran"
            note_write(timeline, "side_effect", record, reason, outcome=Outcome.UNKNOWN.value)


def note_unused_approvals(
    journal: Journal, timeline: Timeline, requests: Iterable[StoredRequest]
) -> None:
    """At a run's end, for the approved calls that it never made."""
    # Only a call's latest request counts.
    latest = {s.place: s for s in requests if s.request.kind == "approval" and s.request.call}
    for place, stored in latest.items():
        record, request = journal.records[place], stored.request
        is_approved = stored.status in (RequestStatus.APPROVED, RequestStatus.EDITED)
        was_made = record.open_attempts or (record.result and record.result.kind == "tool")
        if is_approved and not was_made and request.call is not None:
            details = {
                "place": place,
                "tool": request.call.name,
                "approval_id": request.approval_id,
            }
            reason = "It was approved, and the run ended without making it"
            timeline.note("approval_unused", details, reason=reason)
