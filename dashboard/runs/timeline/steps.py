"""One row of the waterfall."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, TypeAlias

from dashboard.core.pages.values import fingerprint_lines, part_of
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.runs import TraceEvent

# `idle` is a hook on which nothing happened. Pages fold those away.
StepKind: TypeAlias = Literal[
    "model", "tool", "route", "context", "wait", "guard", "control", "child", "note", "end", "idle"
]
Tone: TypeAlias = Literal["", "neutral", "accent", "ok", "warn", "danger"]

# Each kind's icon, and its colour where the step has no tone of its own.
_LOOKS: dict[StepKind, tuple[str, str]] = {
    "model": ("model", "info"),
    "tool": ("tool", "accent"),
    "route": ("route", "violet"),
    "context": ("book", "violet"),
    "wait": ("clock", "warn"),
    "guard": ("shield", "accent"),
    "control": ("shield", "neutral"),
    "child": ("runs", "violet"),
    "note": ("info", "neutral"),
    "end": ("flag", "neutral"),
    "idle": ("chevron-right", "neutral"),
}
_CONTENT_TITLES: dict[HookPoint | None, str] = {
    HookPoint.MODEL_AFTER: "The model's reply",
    HookPoint.TOOL_BEFORE: "Arguments",
    HookPoint.TOOL_AFTER: "Result",
}
_SHOWN_ELSEWHERE = (
    "amounts",
    "confirmed",
    "content",
    "cost_usd",
    "duration_ms",
    "earlier_votes",
    "guard",
    "masked",
    "model",
    "number",
    "outcome",
    "place",
    "stages",
    "step",
    "tool",
    "tools",
    "waited_ms",
)


@dataclass(slots=True)
class Step:
    """`first` and `last` number its first and latest events. `first` is also its id."""

    first: int
    last: int
    kind: StepKind
    title: str
    started_at: datetime
    # None while it goes on.
    ended_at: datetime | None
    summary: str = ""
    tone: Tone = ""
    events: list[TraceEvent] = field(default_factory=list)
    # The details of all its events, merged.
    details: JsonObject = field(default_factory=dict)

    def take(self, event: TraceEvent) -> None:
        self.events.append(event)
        self.details.update(event.details)

    @property
    def duration(self) -> timedelta | None:
        """As measured, else as the clock has it. None for an instant or an unfinished step."""
        details = self.details
        if (measured := details.get("duration_ms", details.get("waited_ms"))) is not None:
            return timedelta(milliseconds=measured)
        if self.ended_at is None or self.ended_at == self.started_at:
            return None
        return self.ended_at - self.started_at

    @property
    def tokens(self) -> int | None:
        details = self.details
        if "input_tokens" not in details and "output_tokens" not in details:
            return None
        return int(details.get("input_tokens", 0) + details.get("output_tokens", 0))

    @property
    def cost_usd(self) -> float | None:
        return self.details.get("cost_usd")

    @property
    def icon(self) -> str:
        return _LOOKS[self.kind][0]

    @property
    def colour(self) -> str:
        return self.tone or _LOOKS[self.kind][1]

    @property
    def facts(self) -> JsonObject:
        """All that its events say, but for content."""
        facts: JsonObject = {}
        for event in self.events:
            if event.source != "runtime":
                facts |= {"control": event.source, "layer": event.band, "hook": event.hook}
            if event.code and event.kind != "note":
                facts["code"] = event.code
            if event.reason and event.reason not in self.summary:
                facts["reason"] = event.reason
        facts |= self.details | {"cost": self.cost_usd}
        masked, amounts = part_of(facts, "masked"), part_of(facts, "amounts")
        if isinstance(arguments := masked.get("arguments", facts.get("arguments")), dict):
            facts["arguments"] = arguments | amounts
        facts["fingerprints"] = fingerprint_lines(masked.get("fingerprints", ()))
        if self.contents and not (masked or amounts):
            facts.pop("arguments", None)
        return {
            name: value
            for name, value in facts.items()
            if name not in _SHOWN_ELSEWHERE and value not in (None, [])
        }

    @property
    def messages(self) -> list[JsonObject]:
        """Those that `capture_content` kept of a prompt: the ones that were new to the model."""
        sent = (event for event in self.events if event.hook == HookPoint.MODEL_BEFORE)
        return [message for event in sent for message in event.details.get("content", ())]

    @property
    def contents(self) -> list[tuple[str, Json]]:
        """What else `capture_content` kept, with a title for each part."""
        return [
            (_CONTENT_TITLES.get(event.hook, "Content"), event.details["content"])
            for event in self.events
            if "content" in event.details and event.hook != HookPoint.MODEL_BEFORE
        ]

    @property
    def span(self) -> str:
        """Its start and end for the script, in milliseconds since the epoch."""
        moments = filter(None, (self.started_at, self.ended_at))
        return " ".join(f"{moment.timestamp() * 1000:.1f}" for moment in moments)
