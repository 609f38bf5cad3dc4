"""After a pass in which the backstop held a write: the run goes again, or a person is asked."""

from harnessweaver.engine.lifecycle import family
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.records import CallRecord
from harnessweaver.engine.waits import backstop

# A write whose arguments differ on every pass is held, and then found to be clear, every time.
_MOST_REPEATS = 20


async def resolve_held_writes(run: Run) -> bool:
    """True if the run is to go again at once. Otherwise it now has a request to wait for."""
    calls, progress = run.calls, run.state.progress

    def in_doubt() -> list[CallRecord]:
        return [record for record in calls.held if backstop.in_the_way_of(run, record)]

    # The handler's other tasks start nothing now, but they may yet take the earlier writes.
    await calls.wait_until(lambda: not in_doubt(), backstop.LINGER_SECONDS)
    doubtful = in_doubt()
    was_disturbed = run.order is not None and run.order.has_disturbed
    if was_disturbed or (not doubtful and progress.repeats < _MOST_REPEATS):
        progress.repeats += 1
        progress.replay_order = "tried" if was_disturbed else "free"
        return True
    family.bar_untaken_children(run)
    if run.requests.awaited:
        # The earlier write may lie beyond a call that waits, so it is too soon to ask about it.
        return False
    if doubtful and calls.root.tree.has_forked and progress.replay_order == "free":
        progress.replay_order = "recorded"
        return True
    await _ask(run, backstop.likeliest_repeat(run, doubtful or list(calls.held)))
    return False


async def _ask(run: Run, write: CallRecord) -> None:
    # One question at a time. A write that is new on every pass would otherwise pile them up.
    if asked := [request for request in run.requests.open() if request.kind == "diverged"]:
        run.requests.wait_for(asked)
    else:
        await backstop.divergence_of(run, write).open(run, write)
