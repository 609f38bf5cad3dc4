"""Numbers a run's events and holds them until the next commit."""

from collections.abc import Sequence
from typing import Any

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.clock import Clock
from harnessweaver.contract.enums import HookPoint, TraceKind
from harnessweaver.contract.runs import RunEvent, TraceEvent
from harnessweaver.support.jsonsafe import clean_text

RUNTIME = "runtime"
_MAX_REASON = 2_000


class Timeline:
    def __init__(self, run_id: str, clock: Clock, earlier: Sequence[RunEvent] = ()) -> None:
        self._run_id = run_id
        self._clock = clock
        self._seq = max((event.seq for event in earlier), default=0)
        self.trace = [event.trace for event in earlier if event.trace is not None]
        self.pending: list[RunEvent] = []

    def event(self, kind: str, value: Any) -> None:
        """Add a status, chunk or approval event."""
        self._seq += 1
        head = {"run_id": self._run_id, "seq": self._seq, "at": self._clock.now(), "type": kind}
        self.pending.append(RunEvent.model_validate({**head, kind: value}))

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

    def add(
        self, kind: TraceKind, source: str, details: JsonObject | None = None, **fields: Any
    ) -> TraceEvent:
        if fields.get("reason") is not None:
            fields["reason"] = clean_text(str(fields["reason"])[:_MAX_REASON])
        said = {k: v for k, v in (details or {}).items() if v is not None and v is not False}
        now = self._clock.now()
        trace = TraceEvent(
            seq=len(self.trace) + 1, at=now, kind=kind, source=source, details=said, **fields
        )
        self.trace.append(trace)
        self._seq += 1
        self.pending.append(
            RunEvent(run_id=self._run_id, seq=self._seq, at=now, type="trace", trace=trace)
        )
        return trace
