"""What parents and children owe each other between passes: budget, labels, and leave to write."""

from collections.abc import Collection
from functools import partial

from harnessweaver.contract.durable import StoredRun
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.envelope import Budget, Labels
from harnessweaver.contract.errors import HarnessError
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.halts import PARENT_FAILED, Cancelled, parent_failed
from harnessweaver.engine.state.meter import Meter
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.results import cause_of
from harnessweaver.engine.state.writes import child_id


def absorb(parent: Run, run_id: str, child: Progress, *, is_final: bool) -> None:
    """What a child spent and saw, its parent has spent and seen."""
    parent.state.meter.charge_for_child(run_id, child, is_final=is_final)
    parent.state.progress.inherit(child.restrictions, child.quotable_ids)
    labels = Labels.model_validate(child.labels or {})
    for source in labels.sources or ("",):
        parent.state.label(
            untrusted=labels.untrusted_seen, private=labels.private_seen, source=source
        )


async def rejoin(run: Run) -> None:
    """At the start of a pass: share the budgets above, and free the children that may go on."""
    await _share_budgets(run)
    await _let_children_fail(run)
    progress = run.state.progress
    if progress.barred_children or progress.children_to_wake:
        records = run.state.journal.records.values()
        # A person has said that these stand beside their new forms.
        retired = [child_id(record) or "" for record in records if "retired" in record.parts]
        for run_id in set(retired).intersection(progress.barred_children):
            stored = await run.writer.retrying(partial(run.host.store.load_run, run_id))
            if stored is not None and failed_with_parent(stored):
                await run.writer.retrying(partial(run.host.store.reopen, run_id))
        for run_id in await unbar(run, retired):
            await run.host.settle(run_id)


async def _share_budgets(run: Run) -> None:
    """A child that a worker resumes finds the meter that its siblings in this process use."""
    meter, parent_id, meters = run.state.meter, run.env.parent_run_id, run.host.parent_meters
    # A child inherits every limit, so one without any has no ancestor with one.
    if parent_id is None or meter.budget == Budget(deadline=meter.budget.deadline):
        return
    while parent_id is not None and meter.parent is None:
        stored = await run.writer.retrying(partial(run.host.store.load_run, parent_id))
        if stored is None:
            return
        progress, envelope = Progress.load(stored.progress), stored.record.envelope
        if meter.run_id not in progress.waiting_children:
            return
        meter.parent = meters.setdefault(parent_id, Meter(parent_id, progress, envelope.budget))
        meter, parent_id = meter.parent, envelope.parent_run_id


def bar_untaken_children(run: Run) -> None:
    """A child that the diverged code no longer asks for may be the old form of a new one."""
    progress, asked = run.state.progress, run.calls.matching.asked
    records = run.state.journal.records.values()
    untaken = {child_id(r) for r in records if r not in asked and "retired" not in r.parts}
    # One that was barred may have gone to sleep, so only `unbar`, which wakes it, lifts the bar.
    barred = untaken.union(progress.barred_children)
    progress.barred_children = tuple(each for each in progress.waiting_children if each in barred)


async def unbar(run: Run, run_ids: Collection[str]) -> tuple[str, ...]:
    """Let these children write again, and wake them and theirs. Returns those that were woken."""
    progress = run.state.progress
    freed = tuple(each for each in progress.barred_children if each in run_ids)
    progress.barred_children = _without(progress.barred_children, freed)
    # Stored with the first wake-up, so that a crash can't leave the others asleep.
    progress.children_to_wake = woken = (*progress.children_to_wake, *freed)
    sleeping = list(woken)
    while sleeping:
        await run.writer.flush(wake=(run_id := sleeping.pop()))
        if stored := await run.writer.retrying(partial(run.host.store.load_run, run_id)):
            sleeping += Progress.load(stored.progress).waiting_children
    progress.children_to_wake = _without(progress.children_to_wake, woken)
    return woken


async def end_children(run: Run, run_ids: Collection[str], *, may_be_retried: bool) -> None:
    """The children of a run that may be retried fail with it, since a cancelled run can't be."""
    if run_ids and may_be_retried:
        run.state.progress.failing_children += tuple(run_ids)
        await run.writer.commit(RunStatus.RUNNING)
    for run_id in run_ids:
        await run.host.cancel_child(run_id)


async def _let_children_fail(run: Run) -> None:
    """A child in another process may not yet have heard of the failure that is being retried."""
    progress = run.state.progress
    for run_id in progress.failing_children:
        if await run.writer.retrying(partial(run.host.store.load_run, run_id)):
            await run.writer.retrying(partial(run.host.settle, run_id))
    progress.failing_children = ()


def failed_with_parent(child: StoredRun) -> bool:
    record = child.record
    return record.status == RunStatus.FAILED and cause_of(record.result) == PARENT_FAILED


async def real_cause(run: Run, error: HarnessError | None) -> HarnessError | None:
    """The error itself, unless it is a cancellation that came from a parent which is failing."""
    parent_id = run.env.parent_run_id
    if isinstance(error, Cancelled) and parent_id is not None and run.state.stored.resumable:
        parent = await run.writer.retrying(partial(run.host.store.load_run, parent_id))
        if parent is not None and run.id in Progress.load(parent.progress).failing_children:
            return parent_failed()
    return error


def _without(run_ids: tuple[str, ...], left_out: Collection[str]) -> tuple[str, ...]:
    return tuple(each for each in run_ids if each not in left_out)
