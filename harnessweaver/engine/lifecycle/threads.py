"""A run as a turn of its thread: when it may go, what it starts with, and what it leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.durable import DurableStore, JournalEntry, StoredRun
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.models import Message
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.threads import (
    THREAD_HOLD,
    Placeholder,
    Seen,
    StoredThread,
    ThreadMode,
    Turn,
)
from harnessweaver.contract.tools import ToolCall, ToolResult
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state import recording
from harnessweaver.engine.state.effects import noted_writes
from harnessweaver.engine.state.halts import Released
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.records import Outcome
from harnessweaver.engine.tools.turns import FOR_HISTORY
from harnessweaver.support.jsonsafe import as_text, digest_of

NO_ANSWER = "[This turn ended without an answer.]"
_WITHOUT_RESULT = {
    Outcome.DONE: "[This call went through. Its result is not available.]",
    Outcome.UNKNOWN: "[It is not known whether this call went through. Don't make it again.]",
}
SEEN_AT_START = "thread"
# Some vendors accept only ids of exactly nine letters and digits.
_CALL_ID_CHARS = 9


def mode_of(plan: Plan, envelope: Envelope) -> ThreadMode:
    declared = getattr(plan.runner, "thread_mode", None)
    return ThreadMode(declared(envelope)) if declared else ThreadMode.CONVERSATION


async def take_turn(run: Run) -> None:
    """At the start of a pass. Raises Released while an earlier turn hasn't ended."""
    state, progress, store = run.state, run.state.progress, run.host.store
    thread_id = state.stored.thread_id
    is_child = run.env.parent_run_id is not None
    if state.rehearsal and not is_child and (recorded := state.rehearsal.recorded_thread()):
        # A replay starts as its turn did. It is no turn itself, and adds nothing to the thread.
        state.take_on(recorded.seen)
        state.placeholders.share(recorded.placeholders, None)
        state.history = _messages_in(recorded.history)
    if thread_id is None or (progress.admitted and progress.thread_mode == ThreadMode.LABELS):
        return
    settings = run.plan.spec.threads
    # Every pass gets the history that the first one got, or its model calls would be new ones.
    count, up_to = progress.history or (settings.max_turns if progress.is_in_order else 0, None)
    thread = await run.writer.retrying(partial(store.load_thread, thread_id, count, up_to))
    if progress.is_in_order and thread.current_run_id != run.id:
        raise state.stop(Released(THREAD_HOLD))
    # Side by side, what others have read since this turn began can't have shaped it.
    if progress.is_in_order or not progress.admitted:
        state.take_on(thread.seen)
    if not progress.admitted:
        recording.keep(state, SEEN_AT_START, thread.seen)
    if progress.thread_mode != ThreadMode.LABELS:
        state.placeholders.share(thread.placeholders, partial(_add_placeholders, run))
    if progress.is_in_order:
        turns = thread.history if progress.history else _within(settings.max_chars, thread.history)
        progress.history = (len(turns), turns[-1].position if turns else 0)
        state.history = _messages_in(turns)


async def as_it_started(
    store: DurableStore, run: StoredRun, journal: Sequence[JournalEntry]
) -> StoredThread:
    """The thread as a recorded turn found it, less what retention has deleted since."""
    if run.thread_id is None:
        return StoredThread()
    thread = await store.load_thread(run.thread_id, *Progress.load(run.progress).history)
    seen: JsonObject = next((row.value for row in journal if row.kind == SEEN_AT_START), {})
    return replace(thread, seen=Seen.model_validate(seen))


async def _add_placeholders(
    run: Run, known: int, new: Sequence[Placeholder]
) -> Sequence[Placeholder]:
    add = partial(run.host.store.add_placeholders, run.state.stored, known, new)
    return await run.writer.retrying(add)


def _within(max_chars: int, turns: Sequence[Turn]) -> Sequence[Turn]:
    """The latest turns that fit together."""
    for start in reversed(range(len(turns))):
        for message in turns[start].messages:
            max_chars -= len(message.get("content", "") + as_text(message.get("tool_calls", "")))
        if max_chars < 0:
            return turns[start + 1 :]
    return turns


def _messages_in(turns: Sequence[Turn]) -> tuple[Message, ...]:
    return tuple(Message.model_validate(each) for turn in turns for each in turn.messages)


def said_in(run: Run, result: RunResult) -> list[JsonObject]:
    """What an ending turn adds to the history: only what has passed its guards.

    A turn with no answer is left out, unless it got as far as a tool or a question, which the next
    turn must not repeat.
    """
    if not run.state.progress.is_in_order:
        return []
    calls = list(_calls_and_questions(run))
    if not result.ok:
        calls += _writes_without_result(run)
    if not (result.ok or calls):
        return []
    answer = as_text(result.output) if result.ok else ""
    # A vendor refuses an empty message, so one in the history would fail every later turn.
    answer = answer if answer.strip() else NO_ANSWER
    messages = [Message.user(as_text(run.state.input)), *calls, Message.assistant(answer)]
    return [message.model_dump(mode="json", exclude_defaults=True) for message in messages]


def _calls_and_questions(run: Run) -> Iterator[Message]:
    """Without what a model wrote beside its calls, which no output guard has seen."""
    for record in run.state.journal.records.values():
        if record.result is None:
            continue
        if record.result.kind == "question":
            # What a role was asked is no part of the conversation with the run's own caller.
            for asked in run.requests.of(record.place, "question")[-1:]:
                if asked.addressee is not None:
                    yield Message.assistant(asked.request.reason)
                    yield Message.user(as_text(record.result.value))
        elif record.result.kind == "tool" and FOR_HISTORY in record.parts:
            told = ToolResult.model_validate({**record.result.value, "call_id": ""}).for_model()
            yield from _exchange(run, record.place, record.parts[FOR_HISTORY].value, told)


def _writes_without_result(run: Run) -> Iterator[Message]:
    """Those that were made, or may have been, though the turn ended before it got their results."""
    records, has_secrets = run.state.journal.records, bool(run.state.progress.withheld_input)
    for place, write in noted_writes(run.timeline.trace).items():
        if write.outcome in _WITHOUT_RESULT and FOR_HISTORY not in records[place].parts:
            call = {"name": write.tool, "arguments": {} if has_secrets else write.arguments or {}}
            yield from _exchange(run, place, call, _WITHOUT_RESULT[write.outcome])


def _exchange(run: Run, place: str, call: JsonObject, told: Json) -> Iterator[Message]:
    # A vendor refuses an id that an earlier turn has used too.
    call_id = digest_of([run.id, place])[:_CALL_ID_CHARS]
    yield Message.assistant(tool_calls=[ToolCall(id=call_id, **call)])
    yield Message.tool(call_id, as_text(told))
