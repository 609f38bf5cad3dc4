"""How values are written into text columns: JSON arrays that start with the format's version."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import pydantic_core
from pydantic import BaseModel

from dashboard.store.shorthand import spell_out
from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import FORMAT_VERSION, JournalEntry, NewEvent, StoredRun
from harnessweaver.contract.enums import TraceKind
from harnessweaver.contract.errors import InternalError
from harnessweaver.contract.runs import RunEvent, RunRecord, TraceEvent
from harnessweaver.support.jsonsafe import to_json

_Model = TypeVar("_Model", bound=BaseModel)

# What `read_run` takes, in order.
RUN_COLUMNS = (
    "app",
    "status",
    "hold",
    "resumable",
    "updated_at",
    "origin",
    "input",
    "result",
    "progress",
    "profiles",
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def dump(value: Json) -> str:
    try:
        return pydantic_core.to_json(value, inf_nan_mode="null").decode()
    except ValueError:
        return json.dumps(to_json(value), ensure_ascii=False, separators=(",", ":"))


def pack(*values: Json) -> str:
    return dump((FORMAT_VERSION, *values))


def unpack(payload: str) -> list[Any]:
    packed: list[Any] = json.loads(spell_out(payload))
    version, *values = packed
    if version > FORMAT_VERSION:
        raise InternalError(
            f"This row is in format {version}, and this release reads up to format "
            f"{FORMAT_VERSION}. Upgrade harnessweaver."
        )
    return values


def read_model(model: type[_Model], payload: str) -> _Model:
    return model.model_validate(unpack(payload)[0])


def write_origin(run: StoredRun) -> str:
    record = run.record
    fixed = {
        "run_id": record.run_id,
        "tenant": record.tenant,
        "task": record.task,
        "envelope": record.envelope,
        "created_at": record.created_at,
    }
    return pack(fixed, run.spec_digest, run.input_digest)


def read_run(*columns: Any) -> StoredRun:
    app, status, hold, resumable, updated_at, origin, given, result, progress, profiles = columns
    fixed, spec_digest, input_digest = unpack(origin)
    if isinstance(updated_at, str):
        updated_at = datetime.fromisoformat(updated_at)
    record = RunRecord(
        **fixed,
        status=status,
        input=json.loads(given),
        result=unpack(result)[0] if result else None,
        # SQLite keeps moments in UTC, without saying so.
        updated_at=updated_at if updated_at.tzinfo else updated_at.replace(tzinfo=UTC),
    )
    return StoredRun(
        record=record,
        app=app,
        spec_digest=spec_digest,
        resumable=bool(resumable),
        input_digest=input_digest,
        progress=json.loads(progress),
        profiles=tuple(json.loads(profiles)),
        hold=hold,
    )


def write_entries(entries: Sequence[JournalEntry]) -> str:
    rows = [(each.place, each.kind, each.digest, each.value, each.origin) for each in entries]
    return pack(*rows)


def read_entries(batches: Iterable[str]) -> list[JournalEntry]:
    return [JournalEntry(*entry) for payload in batches for entry in unpack(payload)]


def write_events(events: Sequence[RunEvent | NewEvent]) -> str:
    """Times are microseconds after the first event's, which is given in full."""
    start = events[0].at
    rows = [(event.seq, (event.at - start) // _MICROSECOND, *_body(event)) for event in events]
    return pack((start - _EPOCH) // _MICROSECOND, *rows)


def read_events(run_id: str, batches: Iterable[str], after: int) -> list[RunEvent]:
    events = []
    for seq, (moment, body) in _event_rows(batches):
        if seq > after:
            head = {"run_id": run_id, "seq": seq, "at": _EPOCH + moment * _MICROSECOND}
            if isinstance(body[0], dict):
                events.append(RunEvent(**head, **body[0]))
            else:
                trace = _flat_trace(moment, *body)
                events.append(RunEvent(**head, type="trace", trace=trace))
    return events


def read_trace(batches: Iterable[str]) -> tuple[list[TraceEvent], int]:
    """Without building the events around it; and the number of the latest event."""
    trace, rows = [], _event_rows(batches)
    for _, (moment, body) in rows:
        if not isinstance(body[0], dict):
            trace.append(_flat_trace(moment, *body))
        elif "trace" in body[0]:
            trace.append(TraceEvent(**body[0]["trace"]))
    return trace, rows[-1][0] if rows else 0


def _event_rows(batches: Iterable[str]) -> list[tuple[int, tuple[int, list[Any]]]]:
    """In order, each number with its moment and its body."""
    found = {}
    for payload in batches:
        start, *rows = unpack(payload)
        for seq, offset, *body in rows:
            found[seq] = (start + offset, body)
    return sorted(found.items())


def _body(event: RunEvent | NewEvent) -> list[Any]:
    """The common trace event is a flat list that starts with a number; the rest are objects."""
    trace = event.trace
    if trace is None or trace.at != event.at or trace.modified or event.type != "trace":
        parts = ("type", "status", "trace", "chunk", "approval")
        return [{part: value for part in parts if (value := getattr(event, part)) is not None}]
    body = [
        trace.seq,
        trace.details,
        trace.hook,
        None if trace.kind == TraceKind.HOOK else trace.kind,
        trace.code,
        None if trace.source == "runtime" else trace.source,
        trace.reason,
        trace.band,
        trace.outcome,
    ]
    while body[-1] is None:
        body.pop()
    return body


def _flat_trace(moment: int, seq: int, *rest: Any) -> TraceEvent:
    padded: list[Any] = [*rest, *[None] * (8 - len(rest))]
    details, hook, kind, code, source, reason, band, outcome = padded
    return TraceEvent(
        seq=seq,
        at=_EPOCH + moment * _MICROSECOND,
        kind=TraceKind.HOOK if kind is None else kind,
        source="runtime" if source is None else source,
        hook=hook,
        band=band,
        outcome=outcome,
        reason=reason,
        code=code,
        details=details,
    )
