"""Fold a run's events into steps."""

from collections.abc import Callable, Iterable
from datetime import timedelta

from dashboard.request_kinds import APPROVAL, REQUEST_KINDS, TIMER, UNKNOWN_OUTCOME, Kind
from dashboard.runs.timeline import wording
from dashboard.runs.timeline.interventions import CANCELLED, RETRIED, Interventions
from dashboard.runs.timeline.steps import Step, StepKind, Tone
from harnessweaver import HookPoint, RunEvent, RunStatus, TraceEvent, TraceKind
from harnessweaver.contract.threads import THREAD_HOLD

_OBJECTIONS: dict[str | None, Tone] = {
    "block": "danger",
    "escalate": "warn",
    "suspend": "warn",
    "retry": "warn",
}
_ENDINGS: dict[str, Tone] = {"completed": "ok", "escalated": "warn", "cancelled": ""}
_WORRYING_NOTES = (
    "approval_notify_failed",
    "approval_unused",
    "context_dropped",
    "model_cut_short",
    "loop_blocked",
    "model_retry",
    "model_unpriced",
    "placeholder_sent",
    "recovered",
    "repair",
    "write_untaken",
)
_CALLS: dict[HookPoint | None, StepKind] = {
    HookPoint.MODEL_BEFORE: "model",
    HookPoint.TOOL_BEFORE: "tool",
}
_PAUSE = ("wait", "pause")


def streamed_text(events: Iterable[RunEvent], after: int = 0) -> str:
    """The chunks after that event, with a blank line behind each finished answer.

    An answer that broke off is left out once the run has gone on without it.
    """
    finished: list[str] = []
    fragment: list[str] = []
    for event in (event for event in events if event.seq > after):
        if event.chunk and event.chunk.finish_reason:
            finished += [*fragment, event.chunk.delta, "\n\n"]
            fragment = []
        elif event.chunk:
            fragment.append(event.chunk.delta)
        elif event.trace and event.trace.hook == HookPoint.MODEL_AFTER:
            finished += fragment
            fragment = []
        elif drops_fragment(event):
            fragment = []
            if finished and finished[-1] != "\n\n":
                finished.append("\n\n")
    return "".join([*finished, *fragment])


def drops_fragment(event: RunEvent) -> bool:
    """Whether a streamed answer that is unfinished at this event will never be finished."""
    trace = event.trace
    return trace is not None and (
        (trace.hook == HookPoint.STREAM_CHUNK and trace.kind == TraceKind.HOOK)
        or trace.code in ("retried", "recovered")
    )


class Folded:
    """The steps that these events make.

    No step is open at the event `settled`, so folding only what comes after it gives the same
    steps from there on. That is how a page follows a long run without reading it all again.
    """

    def __init__(
        self,
        events: Iterable[RunEvent],
        after: int = 0,
        name_of: Callable[[str], str] = str,
        interventions: Interventions | None = None,
    ) -> None:
        self._interventions = interventions
        self._name_of = name_of
        self.steps: list[Step] = []
        self.settled = after
        self._open: dict[tuple[str, object], Step] = {}
        self._finished: dict[tuple[str, object], Step] = {}
        for event in events:
            self._event = event
            # The next event may be this guard's outcome, which belongs to the same step.
            joinable = event.trace is not None and event.trace.code == "guard_fired"
            if event.trace is not None:
                self._trace(event.trace)
            elif event.status is not None:
                self._status(event.status)
            if not self._open and not joinable:
                self.settled = event.seq

    def _trace(self, trace: TraceEvent) -> None:
        if trace.kind == TraceKind.HOOK:
            self._hook(trace)
        elif trace.kind == TraceKind.NOTE:
            self._note(trace)
        elif trace.kind == TraceKind.FAILURE:
            passed = trace.details.get("fail_mode") == "open"
            said = wording.joined("Broke, and was skipped" if passed else "Broke", trace.reason)
            self._add("control", wording.control_title(trace.source), said, "warn")
        else:
            self._outcome(trace)

    def _hook(self, trace: TraceEvent) -> None:
        details = trace.details
        match trace.hook:
            case HookPoint.MODEL_BEFORE:
                self._begin("model", details.get("place"), str(details.get("model", "Model")))
            case HookPoint.TOOL_BEFORE:
                self._begin("tool", details.get("place"), str(details.get("tool", "Tool")))
            case HookPoint.MODEL_AFTER:
                tools = ", ".join(details.get("tools", ()))
                step = self._finish("model", details.get("place"), "Model")
                step.title = str(details.get("model", step.title))
                step.summary = f"Asked for {tools}" if tools else "Answered"
            case HookPoint.TOOL_AFTER:
                step = self._finish("tool", details.get("place"), str(details.get("tool", "Tool")))
                if details.get("is_error"):
                    step.summary, step.tone = step.summary or "Returned an error", "danger"
                elif details.get("for_client"):
                    step.summary = "Cleared for the client, which runs it itself"
            case HookPoint.ROUTE_DECIDE:
                self._add("route", str(details.get("router")), wording.route_summary(trace))
            case HookPoint.CONTEXT_AFTER:
                count = len(details.get("ids", ()))
                self._add("context", str(details.get("source")), f"Items found: {count}")
            case HookPoint.APPROVAL_RESOLVED:
                self._answered(trace)
            case HookPoint.RUN_ERROR:
                self._add("note", wording.words_for(trace.code or "error"), trace.reason, "danger")
            case HookPoint.RUN_END:
                self._ended(trace)
            case _:
                self._add("idle", str(trace.hook))

    def _note(self, trace: TraceEvent) -> None:
        details, code = trace.details, trace.code or "note"
        match code:
            case "guard_fired" | "guard_shadow":
                title = wording.control_title(trace.source)
                self._add("guard", title, wording.guard_summary(trace))
            case "approval_requested":
                self._asked(trace)
            case "approval_expired":
                step = self._finish("wait", details.get("approval_id"), "Approval")
                if _kind_of(step) is TIMER:
                    step.summary, step.tone = "Woke when its time came", "ok"
                else:
                    step.summary, step.tone = "Nobody answered in time", "warn"
            case "ended_without_app":
                self._ended(trace)
            case "retried":
                self._add("note", "Retried", self._by(RETRIED, details.get("number")), "accent")
            case "paused" if details.get("hold") == THREAD_HOLD:
                self._begin("wait", "pause", "Waited").summary = "Behind an earlier turn"
            case "paused":
                self._begin("wait", "pause", "Paused").summary = "By an administrator"
            case "side_effect":
                self._write_ended(trace)
            case "tool_error":
                self._tool_error(trace)
            case "route_stage":
                self._add("idle", f"stage {details.get('stage')}", wording.route_summary(trace))
            case "child_run":
                self._add("child", str(details.get("task", "Child run")), "Child run")
            case _:
                if code == "recovered":
                    self._mark_cut_short()
                tone: Tone = "warn" if code in _WORRYING_NOTES else ""
                self._add("note", *wording.note_words(trace), tone)

    def _ended(self, trace: TraceEvent) -> None:
        status = str(trace.details.get("status", "ended"))
        by = self._by(CANCELLED) if status == RunStatus.CANCELLED else ""
        self._add("end", wording.words_for(status), by, _ENDINGS.get(status, "danger"))

    def _by(self, action: str, number: int | None = None) -> str:
        name = self._interventions and self._interventions.name_behind(action, number)
        return f"By {name}" if name else ""

    def _asked(self, trace: TraceEvent) -> None:
        details = trace.details
        call = self._open.get(("tool", details.get("place")))
        # Format 1 didn't note the kind.
        is_unknown = call is not None and call.details.get("outcome") == "unknown"
        name = details.get("kind", "unknown_outcome" if is_unknown else "approval")
        self._fold_away(("tool", details.get("place")))
        title = REQUEST_KINDS[name].step.format(what=details.get("tool", "the answer"))
        step = self._begin("wait", details.get("approval_id"), title)
        step.summary, step.details["kind"] = f"Waiting for {details.get('role', 'a person')}", name
        if len(stages := details.get("stages", ())) > 1:
            step.summary = f"Waiting for {', then '.join(role or 'a person' for role in stages)}"
        if REQUEST_KINDS[name] is TIMER:
            step.summary = trace.reason or "Sleeping"

    def _answered(self, trace: TraceEvent) -> None:
        step = self._finish("wait", trace.details.get("approval_id"), "Approval")
        decision = trace.details["decision"]
        kinds = (_kind_of(step), *REQUEST_KINDS.values())
        choice = next(kind.choices[decision] for kind in kinds if decision in kind.choices)
        votes = [*trace.details.get("earlier_votes", ()), trace.details]
        approver = ", then ".join(self._name_of(str(vote.get("approver"))) for vote in votes)
        step.summary = wording.joined(f"{choice.given} by {approver}", trace.reason)
        step.tone = "danger" if choice.is_refusal else "ok"

    def _write_ended(self, trace: TraceEvent) -> None:
        place, title = trace.details.get("place"), str(trace.details.get("tool") or "A tool")
        # After an answer to an unknown outcome, the call goes on without firing `tool.before`.
        known = self._open.get(("tool", place))
        step = self._begin("tool", place, title) if known is None else self._extend(known)
        outcome = step.details.get("outcome")
        step.summary = wording.SIDE_EFFECTS.get(str(outcome)) or trace.reason or "Failed"
        if outcome == "unknown":
            step.summary = wording.joined(step.summary, trace.reason)
        elif trace.details.get("confirmed"):
            step.summary = wording.joined(wording.CONFIRMED, trace.details.get("reference"))
        step.tone = "accent" if outcome == "done" else "danger"

    def _mark_cut_short(self) -> None:
        """The calls that were under way when a process stopped. Most come again at a new place."""
        for step in self._open.values():
            if step.kind in _CALLS.values() and not step.tone:
                step.summary, step.tone = "Cut short when its process stopped", "neutral"
                step.last, step.ended_at = self._event.seq, step.started_at

    def _tool_error(self, trace: TraceEvent) -> None:
        """The note follows `tool.after`, unless the tool was never called or the run is older."""
        place = trace.details.get("place")
        step = self._finished.get(("tool", place))
        if step is None or ("tool", place) in self._open:
            step = self._within("tool", place, str(trace.details.get("tool") or "A tool"))
        else:
            self._extend(step)
        # For a write, what is known of its outcome matters more than the error.
        outcome = wording.SIDE_EFFECTS.get(str(step.details.get("outcome")))
        said = wording.joined(outcome, trace.reason) if outcome else trace.reason
        step.summary, step.tone = said or "Failed", "danger"
        if trace.details.get("cause") and ("tool", place) in self._open:
            self._close(("tool", place)).tone = "warn"

    def _outcome(self, trace: TraceEvent) -> None:
        tone = _OBJECTIONS.get(trace.outcome, "")
        if trace.outcome in ("block", "escalate") and trace.hook in _CALLS:
            self._mark_never_called(_CALLS[trace.hook])
        latest = self.steps[-1] if self.steps else None
        if (
            latest is not None
            and latest.last == self._event.seq - 1
            and (latest.events[-1].code, latest.events[-1].source) == ("guard_fired", trace.source)
        ):
            self._extend(latest).tone = tone
            return
        did = wording.OUTCOMES.get(trace.outcome or "", "Stepped in")
        if trace.outcome == "continue" and not trace.modified:
            self._add("idle", str(trace.hook), wording.words_for(trace.code or "passed"))
            return
        title = wording.control_title(trace.source)
        self._add("control", title, wording.joined(did, trace.reason), tone)

    def _status(self, status: RunStatus) -> None:
        for key, step in list(self._open.items()):
            if status.is_terminal:
                self._close(key)
                if not step.tone:
                    step.summary, step.tone = _left_unfinished(step), "neutral"
            elif status == RunStatus.RUNNING:
                if key == _PAUSE:
                    self._close(key)
            elif step.kind != "wait":
                self._fold_away(key)

    def _add(self, kind: StepKind, title: str, summary: str | None = "", tone: Tone = "") -> Step:
        seq, at = self._event.seq, self._event.at
        step = self._extend(Step(seq, seq, kind, title, at, at, summary or "", tone))
        if duration := step.duration:
            step.started_at -= duration
        self.steps.append(step)
        return step

    def _extend(self, step: Step) -> Step:
        step.last = self._event.seq
        if self._event.trace is not None:
            step.take(self._event.trace)
        return step

    def _begin(self, kind: StepKind, place: object, title: str) -> Step:
        self._fold_away((kind, place))
        step = self._open[kind, place] = self._add(kind, title)
        step.ended_at = None
        return step

    def _within(self, kind: StepKind, place: object, title: str) -> Step:
        step = self._open.get((kind, place))
        return self._add(kind, title) if step is None else self._extend(step)

    def _finish(self, kind: StepKind, place: object, title: str) -> Step:
        step = self._within(kind, place, title)
        self._open.pop((kind, place), None)
        self._finished[kind, place] = step
        step.ended_at = self._event.at
        # The call may have waited behind others after its first hook, which doesn't count as its
        # time.
        step.started_at = max(step.started_at, step.ended_at - (step.duration or timedelta(0)))
        return step

    def _close(self, key: tuple[str, object]) -> Step:
        step = self._open.pop(key)
        step.last, step.ended_at = self._event.seq, step.ended_at or self._event.at
        return step

    def _mark_never_called(self, kind: StepKind) -> None:
        """A control stopped the latest call of this kind before it began."""
        if key := next((key for key in reversed(self._open) if key[0] == kind), None):
            step = self._close(key)
            step.ended_at, step.summary, step.tone = step.started_at, "Never called", "neutral"

    def _fold_away(self, key: tuple[str, object]) -> None:
        """A call that is held fires its hook again later, so this firing did nothing."""
        if key in self._open:
            step = self._close(key)
            if step.kind != "wait" and not step.tone:
                step.kind, step.ended_at = "idle", step.started_at
                step.title, step.summary = str(step.events[0].hook), step.title


def _kind_of(wait: Step) -> Kind:
    return REQUEST_KINDS.get(wait.details.get("kind", ""), APPROVAL)


def _left_unfinished(step: Step) -> str:
    if step.kind != "wait":
        return "Did not complete"
    return (
        "Still open when the run ended" if _kind_of(step) is UNKNOWN_OUTCOME else "No longer needed"
    )
