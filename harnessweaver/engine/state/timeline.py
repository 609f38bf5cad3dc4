"""Numbers a run's events and holds them until the next commit."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.clock import Clock
from harnessweaver.contract.durable import NewEvent
from harnessweaver.contract.enums import Band, HookPoint, TraceKind
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import TraceEvent
from harnessweaver.support.jsonsafe import clean_text

RUNTIME = "runtime"
_MAX_REASON = 2_000


class Timeline:
    def __init__(
        self, run_id: str, clock: Clock, trace: Sequence[TraceEvent] = (), last_seq: int = 0
    ) -> None:
        self.run_id = run_id
        self._clock = clock
        self._seq = last_seq
        self.trace = list(trace)
        self.pending: list[NewEvent] = []

    def event(self, kind: str, value: Any, at: datetime | None = None) -> None:
        """`kind` is the event's type, and the field that holds the value."""
        self._seq += 1
        fields: JsonObject = {"type": kind, kind: value}
        self.pending.append(NewEvent(self.run_id, self._seq, at or self._clock.now(), **fields))

    def hook(self, hook: HookPoint, details: JsonObject | None = None, **fields: Any) -> TraceEvent:
        return self.add(TraceKind.HOOK, RUNTIME, details, hook=hook, **fields)

    def add_content(self, traced: TraceEvent, content: Json) -> None:
        """A hook is traced before its controls run, but shows content only as they left it."""
        if content is not None:
            traced.details["content"] = content

    def note(
        self, code: str, details: JsonObject | None = None, source: str = RUNTIME, **fields: Any
    ) -> None:
        self.add(TraceKind.NOTE, source, details, code=code, **fields)

    def note_request(self, stored: StoredRequest) -> None:
        request = stored.request
        details: JsonObject = {
            "place": stored.place,
            "approval_id": request.approval_id,
            "tool": request.call.name if request.call else None,
            "role": request.approver_role,
            "kind": request.kind,
        }
        if request.stage:
            details["stages"] = [each.role for each in stored.tally().unmet if each.stage]
        self.note("approval_requested", details, hook=stored.hook, reason=request.reason)

    def add(
        self,
        kind: TraceKind,
        source: str,
        details: JsonObject | None = None,
        *,
        hook: HookPoint | None = None,
        band: Band | str | None = None,
        outcome: str | None = None,
        modified: bool = False,
        reason: object = None,
        code: object = None,
    ) -> TraceEvent:
        """`reason` and `code` may be whatever a plugin gave."""
        now = self._clock.now()
        said = {}
        for name, value in (details or {}).items():
            if value is not None and value is not False:
                said[name] = value
        trace = TraceEvent(
            seq=len(self.trace) + 1,
            at=now,
            kind=kind,
            source=source,
            hook=hook,
            band=Band(band) if band else None,
            outcome=outcome,
            modified=modified,
            reason=None if reason is None else clean_text(str(reason)[:_MAX_REASON]),
            code=None if code is None else clean_text(str(code)),
            details=said,
        )
        self.trace.append(trace)
        self.event("trace", trace, now)
        return trace
