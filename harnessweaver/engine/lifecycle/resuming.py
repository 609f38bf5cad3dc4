"""A runner's own resume point: its state, and the calls that it won't make again."""

from harnessweaver.contract.base import Json
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.journal import CallSet
from harnessweaver.engine.state.records import CallRecord


def save(run: Run, state: Json) -> None:
    journal, matching = run.state.journal, run.calls.matching
    behind = {r for r in journal.records.values() if r.is_finished and matching.is_taken(r)}
    run.state.progress.resume_point = [state, CallSet.of(journal, behind).dump()]


def restore(run: Run) -> Json:
    """The runner's saved state, if any. The calls that it had made by then count as taken."""
    if run.state.progress.resume_point is None:
        return None
    state, *position = run.state.progress.resume_point
    behind = CallSet.load(position[0]) if len(position) == 1 else None
    for record in run.state.journal.records.values():
        if record in behind if behind else _was_behind_in_format_1(record, *position):
            run.calls.matching.mark_taken(record)
    return state


def _was_behind_in_format_1(record: CallRecord, calls: int, forks: int) -> bool:
    """Format 1 stored how many calls the runner had made itself, and how many tasks it had used."""
    if not record.is_format_1 or record.scope:
        return False
    first_fork = record.origin.fork.partition(".")[0]
    return int(first_fork) <= forks if first_fork else int(record.place.partition("#")[2]) < calls
