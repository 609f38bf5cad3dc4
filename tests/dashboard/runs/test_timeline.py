from datetime import timedelta

import pytest

from dashboard.runs.timeline.folding import Folded, streamed_text
from dashboard.runs.timeline.rows import as_rows
from dashboard.runs.timeline.wording import control_named
from harnessweaver import FakeClock, HookPoint, RunStatus, StreamChunk, TraceKind
from harnessweaver.engine.state.timeline import Timeline


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def timeline(clock):
    return Timeline("run_1", clock)


def rows(timeline):
    steps = Folded(timeline.pending).steps
    return [(step.title, step.summary) for step in steps if step.kind != "idle"]


def hold_and_pay(timeline, clock):
    pay = {"place": "#1", "tool": "pay"}
    timeline.hook(HookPoint.TOOL_BEFORE, pay)
    timeline.note("approval_requested", {**pay, "approval_id": "apr_1", "role": "finance"})
    timeline.event("status", RunStatus.AWAITING_APPROVAL)
    clock.advance(timedelta(hours=3))
    timeline.event("status", RunStatus.RUNNING)
    answer = {"approval_id": "apr_1", "decision": "approve", "approver": "fin"}
    timeline.hook(HookPoint.APPROVAL_RESOLVED, answer, reason="Fine")
    timeline.hook(HookPoint.TOOL_BEFORE, pay)
    clock.advance(timedelta(seconds=2))
    timeline.note("side_effect", {**pay, "outcome": "done"})
    timeline.hook(HookPoint.TOOL_AFTER, {**pay, "duration_ms": 2000})


def overlap(timeline, clock):
    for place in ("/a#0", "/b#0"):
        timeline.hook(HookPoint.MODEL_BEFORE, {"place": place, "model": place})
    for place, tokens in (("/b#0", 5), ("/a#0", 7)):
        clock.advance(timedelta(seconds=1))
        timeline.hook(HookPoint.MODEL_AFTER, {"place": place, "input_tokens": tokens})


def redact(timeline):
    guard = "guardrails.input[pii]"
    timeline.note("guard_fired", {"action": "redact", "findings": ["EMAIL"]}, guard)
    timeline.add(TraceKind.OUTCOME, guard, outcome="continue", modified=True)


def test_a_held_call_is_one_wait_and_then_one_call(timeline, clock):
    hold_and_pay(timeline, clock)
    assert rows(timeline) == [
        ("Approval of pay", "Approved by fin: Fine"),
        ("pay", "Returned without an error"),
    ]
    durations = [step.duration for step in Folded(timeline.pending).steps]
    assert durations == [None, timedelta(hours=3), timedelta(seconds=2)]


def test_overlapping_calls_pair_up_by_place(timeline, clock):
    overlap(timeline, clock)
    steps = Folded(timeline.pending).steps
    assert [(step.title, step.tokens, step.duration.seconds, step.cost_usd) for step in steps] == [
        ("/a#0", 7, 2, None),
        ("/b#0", 5, 1, None),
    ]


def test_a_guard_is_one_step_and_a_broken_one_reads_differently(timeline):
    redact(timeline)
    timeline.add(TraceKind.FAILURE, "guardrails.input[slow]", reason="no answer")
    assert rows(timeline) == [
        ("Input guard “pii”", "Redacted: EMAIL"),
        ("Input guard “slow”", "Broke: no answer"),
    ]


def test_a_blocked_call_was_never_called_and_a_cancelled_one_did_not_complete(timeline):
    timeline.hook(HookPoint.MODEL_BEFORE, {"place": "#0", "model": "small"})
    timeline.hook(HookPoint.TOOL_BEFORE, {"place": "#1", "tool": "pay"})
    timeline.add(TraceKind.OUTCOME, "policy.rules[cap]", hook="tool.before", outcome="block")
    timeline.event("status", RunStatus.BLOCKED)
    assert rows(timeline) == [
        ("small", "Did not complete"),
        ("pay", "Never called"),
        ("Policy rule “cap”", "Blocked"),
    ]


@pytest.mark.parametrize(("tool", "title"), [("pay", "pay"), (None, "A tool")])
def test_a_side_effect_that_a_crash_cut_short_is_shown_as_unknown(timeline, tool, title):
    if tool:
        timeline.hook(HookPoint.TOOL_BEFORE, {"place": "#1", "tool": tool})
    timeline.note("side_effect", {"place": "#1", "tool": tool, "key": "hw_1", "outcome": "unknown"})
    timeline.event("status", RunStatus.CANCELLED)
    assert rows(timeline) == [(title, "Outcome unknown")]
    (step,) = Folded(timeline.pending).steps
    assert step.facts == {"key": "hw_1"}
    assert "tone-danger" in as_rows([step])


def test_a_call_that_a_crash_cut_short_ends_there_and_its_repeat_is_a_row_of_its_own(
    timeline, clock
):
    timeline.hook(HookPoint.MODEL_BEFORE, {"place": "#0", "model": "small"})
    timeline.hook(HookPoint.TOOL_BEFORE, {"place": "#1", "tool": "pay"})
    clock.advance(timedelta(minutes=5))
    timeline.note("recovered")
    timeline.event("status", RunStatus.RUNNING)
    timeline.hook(HookPoint.MODEL_BEFORE, {"place": "#2", "model": "small"})
    timeline.hook(HookPoint.MODEL_AFTER, {"place": "#2"})
    # A write keeps its place, since its intent was committed.
    timeline.note("side_effect", {"place": "#1", "tool": "pay", "outcome": "unknown"})
    assert rows(timeline) == [
        ("small", "Cut short when its process stopped"),
        ("pay", "Outcome unknown"),
        ("Recovered", ""),
        ("small", "Answered"),
    ]
    cut_short = Folded(timeline.pending).steps[0]
    assert cut_short.ended_at == cut_short.started_at


def test_a_write_that_a_person_confirmed_is_one_row_that_says_so(timeline):
    pay = {"place": "#1", "tool": "pay"}
    timeline.note("side_effect", {**pay, "outcome": "done", "confirmed": True})
    timeline.hook(HookPoint.TOOL_AFTER, pay)
    assert rows(timeline) == [("pay", "Went through, as a person confirmed")]


def test_a_row_shows_outside_text_as_text(timeline):
    timeline.hook(HookPoint.MODEL_BEFORE, {"place": "#0", "model": "<i>"})
    timeline.hook(HookPoint.MODEL_AFTER, {"place": "#0", "tools": ["<u>"], "input_tokens": 1200})
    html = as_rows(Folded(timeline.pending).steps)
    assert all(text in html for text in ("&lt;i&gt;", "&lt;u&gt;", "1,200", "Unknown"))


def test_a_pause_lasts_until_the_run_goes_on(timeline, clock):
    timeline.note("paused", {"hold": "tool:pay"})
    timeline.event("status", RunStatus.PENDING)
    assert Folded(timeline.pending).steps[0].ended_at is None
    clock.advance(timedelta(minutes=5))
    timeline.event("status", RunStatus.RUNNING)
    assert Folded(timeline.pending).steps[0].duration == timedelta(minutes=5)


@pytest.mark.parametrize("batch", [1, 2, 3, 5])
def test_following_in_pieces_gives_the_same_steps_as_reading_it_all(timeline, clock, batch):
    redact(timeline)
    overlap(timeline, clock)
    hold_and_pay(timeline, clock)
    events, shown, settled, seen = timeline.pending, {}, 0, 0
    for known in range(batch, len(events) + batch, batch):
        folded = Folded(events[settled:known], settled)
        shown |= {step.first: step for step in folded.steps if step.last > seen}
        settled, seen = folded.settled, known
    assert list(shown.values()) == Folded(events).steps
    assert settled == len(events)


def test_streamed_text_goes_on_from_what_was_seen(timeline):
    for index, (delta, finish) in enumerate([("One", None), (" two", "stop"), ("Three", None)]):
        timeline.event("chunk", StreamChunk(index=index, delta=delta, finish_reason=finish))
    assert streamed_text(timeline.pending, 1) == " two\n\nThree"


def test_controls_have_plain_names_and_unknown_ones_keep_theirs():
    assert control_named("tasks.refund.budget.max_usd") == "the budget “max_usd”"
    assert control_named("acme.hours") == "“acme.hours”"


def test_a_failed_call_is_one_step_that_says_why(timeline):
    invalid, declined, unknown = ({"place": f"#{n}", "tool": "pay"} for n in range(3))
    timeline.hook(HookPoint.TOOL_BEFORE, invalid)
    timeline.note("tool_error", {**invalid, "cause": "schema_invalid"}, reason="No fit")
    timeline.hook(HookPoint.TOOL_BEFORE, declined)
    timeline.note("side_effect", {**declined, "outcome": "failed"})
    timeline.hook(HookPoint.TOOL_AFTER, {**declined, "is_error": True})
    timeline.note("tool_error", declined, reason="ToolError: The card has expired.")
    timeline.hook(HookPoint.TOOL_BEFORE, unknown)
    timeline.note("side_effect", {**unknown, "outcome": "unknown"}, reason="pay answered HTTP 500")
    timeline.note("approval_requested", {**unknown, "approval_id": "apr_1"})
    timeline.event("status", RunStatus.AWAITING_APPROVAL)
    assert rows(timeline)[:3] == [
        ("pay", "No fit"),
        ("pay", "Failed, and changed nothing: ToolError: The card has expired."),
        ("pay", "Outcome unknown: pay answered HTTP 500"),
    ]


def test_an_estimate_is_shown_as_one(timeline):
    usage = {"input_tokens": 30, "output_tokens": 12, "cost_usd": 0.5}
    timeline.hook(HookPoint.MODEL_AFTER, {"place": "#0", **usage})
    timeline.note("model_cut_short", {"place": "#1", **usage, "estimated": True})
    html = str(as_rows(Folded(timeline.pending).steps))
    assert [html.count(f">{text}<") for text in ("42", "$0.50", "~42", "~$0.50")] == [1] * 4
