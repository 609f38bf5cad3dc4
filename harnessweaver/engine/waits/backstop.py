"""The backstop: a changed argument makes an old write look new, so a new write may have to wait.

A write may not start while an earlier one is untaken, unless one pass has asked for both or a
person has said that they are separate calls.
"""

import asyncio
from collections.abc import Iterator
from functools import partial

from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.run.calls import QUIET_SECONDS
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import HOOK_OWNER, Step
from harnessweaver.engine.state.halts import Cancelled, SteppedAside, parent_failed
from harnessweaver.engine.state.journal import CallSet
from harnessweaver.engine.state.matching import likeness
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.records import CallRecord
from harnessweaver.engine.state.results import may_be_retried
from harnessweaver.engine.state.writes import call_of, in_common
from harnessweaver.engine.waits.divergence import Divergence
from harnessweaver.engine.waits.requirements import require_judge_of

# How long other tasks may be quiet before we give up on them for good, and ask or escalate.
LINGER_SECONDS = 2.0


async def hold_if_in_doubt(step: Step, call: ToolCall) -> None:
    """Return once the call is known not to repeat an earlier write. Otherwise raise."""
    run, record = step.run, step.record
    run.calls.proposed[record] = call

    def is_clear() -> bool:
        return not in_the_way_of(run, record)

    # Only a record that this pass hasn't taken can be in the way, and a first pass has none.
    if next(run.calls.matching.untaken(), None) is None:
        return
    if not step.can_wait:
        if await run.calls.hold_until(is_clear, LINGER_SECONDS):
            return
        raise run.state.stop(await divergence_of(run, record).begin(step))
    try:
        if await run.calls.hold_until(is_clear, QUIET_SECONDS):
            return
    except asyncio.CancelledError:
        # The delay was ours, so the handler must not act on the timeout that it may have caused.
        run.calls.held.setdefault(record, False)
        step.suspend(SteppedAside())
        raise
    # It may hold a lock that the task with the earlier write needs, so it has to let go.
    run.calls.held[record] = True
    raise SteppedAside


def in_the_way_of(run: Run, write: CallRecord) -> list[CallRecord]:
    """The earlier writes of which this one could be a new form."""
    separate = {place for places in write.values_of_kind("separate") for place in places}
    together = [CallSet.load(each) for each in write.values_of_kind("together")]
    found = [
        earlier
        for earlier in untaken_writes(run, beside=write)
        if not _is_retired_for(run, earlier, write)
        and not any(earlier in each for each in together)
        # Format 1 went by position, so whatever it journaled was asked for in one pass.
        and not (earlier.is_format_1 and write.is_format_1)
    ]
    found += [each for each in _repeated_by_a_fresh_answer(run, write) if each not in found]
    return [earlier for earlier in found if earlier.place not in separate]


def _is_retired_for(run: Run, earlier: CallRecord, write: CallRecord) -> bool:
    """`continue` retires an earlier write, except for one that is like it in a way not yet judged.

    The person may rightly have called an unrelated write separate, with the new form yet to come.
    """
    if "retired" not in earlier.parts:
        return False
    call, judged = run.calls.proposed.get(write), earlier.value_of("retired")
    return call is None or in_common(call, call_of(earlier, run.timeline)).issubset(judged)


def untaken_writes(run: Run, *, beside: CallRecord | None = None) -> Iterator[CallRecord]:
    """The writes that may have happened, and that this pass hasn't asked for."""
    records, asked = run.state.journal.records, run.calls.matching.asked
    owner = records.get(beside.origin.owner) if beside else None
    # A call that is made again after a crash must make its own inner writes again, unchanged. One
    # that has waited for a person runs its middleware again, and on purpose.
    checks_siblings = owner is not None and "asked" not in owner.parts
    # A write that has started has passed the backstop for all that it does inside.
    checks_others = owner is None or not owner.attempts
    for record in run.calls.matching.untaken():
        if record in asked or not record.may_have_written:
            continue
        if owner is not None and record.origin.owner == owner.place:
            if checks_siblings:
                yield record
        elif checks_others and not _is_taken_with_its_owner(run, record):
            yield record


def _is_taken_with_its_owner(run: Run, record: CallRecord) -> bool:
    owner = run.state.journal.records.get(record.origin.owner)
    if owner is None:
        return record.origin.owner.startswith(HOOK_OWNER)
    return owner in run.calls.matching.asked or _is_taken_with_its_owner(run, owner)


def _repeated_by_a_fresh_answer(run: Run, write: CallRecord) -> list[CallRecord]:
    """A model that is asked afresh doesn't know what was done on the strength of an older answer.

    So it may ask for that again, and an equal write is then no proof of a second intention.
    """
    matching, records = run.calls.matching, run.state.journal.records.values()
    older = min((r.index or 0 for r in matching.untaken() if is_answer(r)), default=None)
    if older is None:
        return []
    before = [
        record for record in records if write.index is None or (record.index or 0) < write.index
    ]
    if not any("afresh" in r.parts and r in matching.asked for r in before[older:]):
        return []
    return [r for r in before if r.digest == write.digest and r.may_have_written]


def is_answer(record: CallRecord) -> bool:
    """Whether it is a model's answer that the task's own code was given."""
    return record.result is not None and record.result.kind == "model" and not record.origin.owner


def note_asked_together(run: Run) -> None:
    """As a pass ends: the writes that it asked for and didn't start are apart from all it took.

    A later pass may then start them in any order, even after a deploy has removed the others.
    """
    journal, asked = run.state.journal, run.calls.matching.asked
    waiting = (r for r in journal.records.values() if r in asked and "asked" in r.parts)
    unstarted = [
        record
        for record in dict.fromkeys([*waiting, *run.calls.held])
        if not (record.is_finished or record.may_have_written or record.origin.kind == "output")
    ]
    if not unstarted:
        return
    # All of them must have a row first, since a later pass may start any of them before the rest.
    for record in unstarted:
        if record.index is None:
            journal.add_part(record, "begun", "begun")
    taken = {r for r in journal.records.values() if r in asked or _is_taken_with_its_owner(run, r)}
    for record in unstarted:
        together = CallSet.of(journal, taken.difference(in_the_way_of(run, record))).dump()
        if together not in record.values_of_kind("together"):
            journal.add_numbered_part(record, "together", together)


def likeliest_repeat(run: Run, held: list[CallRecord]) -> CallRecord:
    """Of writes that are held together, the one to ask about. The rest may only be behind it."""

    def closest(write: CallRecord) -> int:
        earlier = (call_of(each, run.timeline) for each in in_the_way_of(run, write))
        return max((len(in_common(run.calls.proposed[write], each)) for each in earlier), default=0)

    return max(held, key=closest)


def divergence_of(run: Run, write: CallRecord) -> Divergence:
    """The question to put to a person about a held write."""
    call = run.calls.proposed[write]
    blockers = in_the_way_of(run, write) or _all_other_writes(run, write)
    calls = {record: call_of(record, run.timeline) for record in blockers}
    blockers.sort(key=lambda record: record.index or 0)
    blockers.sort(
        key=lambda r: (len(in_common(calls[r], call)), likeness(r, write.scope, write.origin)),
        reverse=True,
    )
    tools, first = run.plan.tools, blockers[0]
    reason = (
        f"This call of {call.name} may repeat an earlier call of {calls[first].name} in a new "
        "form. The run's code or prompt has changed, or it depends on the time or on chance"
    )
    tool = tools.get(call.name) if write.origin.kind == "tool" else None
    writes = [(write.place, tool), (first.place, tools.get(calls[first].name))]
    return Divergence(
        requirements=[require_judge_of(run, writes, reason)],
        call=call,
        tool=tool,
        earlier_calls=tuple(calls[record] for record in blockers),
        round=len(run.requests.of(write.place, "diverged")),
    )


def _all_other_writes(run: Run, write: CallRecord) -> list[CallRecord]:
    """For a write that is new on every pass, and held only until the others have been taken."""
    return [r for r in run.state.journal.records.values() if r is not write and r.may_have_written]


async def check_still_wanted(step: Step) -> None:
    """A child starts no write while a run above it has diverged and no longer asks for it.

    Nor does it once that run has ended, since its cancellation may be on its way or have missed it.
    """
    run, store = step.run, step.run.host.store
    # A parent that has just started its child still wants it, and has passed this check itself.
    if run.state.is_driven_by_parent or not step.can_wait:
        return
    child_id, parent_id = run.id, run.env.parent_run_id
    while parent_id is not None:
        parent = await run.writer.retrying(partial(store.load_run, parent_id))
        if parent is None:
            return
        above, result = Progress.load(parent.progress), parent.record.result
        # Nothing above would wake or cancel a run that was only submitted.
        if child_id not in above.waiting_children:
            return
        if child_id in above.barred_children and result is not None and result.approvals:
            raise run.requests.wait_for(result.approvals)
        if _is_over_for_good(run, result):
            raise run.state.stop(Cancelled())
        if child_id in above.barred_children:
            # With no question open there, only that run's retry can lift the bar and revive this.
            raise run.state.stop(parent_failed())
        child_id, parent_id = parent_id, parent.record.envelope.parent_run_id


def _is_over_for_good(run: Run, result: RunResult | None) -> bool:
    if result is None or not result.status.is_terminal:
        return False
    return run.host.has_port_only_store or not may_be_retried(result)
