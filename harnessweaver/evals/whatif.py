"""What a change would have done to many recorded runs."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Self

from harnessweaver.contract.base import Frozen
from harnessweaver.contract.durable import DurableStore
from harnessweaver.contract.errors import NotFound
from harnessweaver.contract.evals import ReplayReport, ReplayVerdict
from harnessweaver.evals.replay import Replayer, read_recording

# In the order in which a summary lists them. Each follows a count, or a run's id.
VERDICT_WORDS: dict[ReplayVerdict, str] = {
    "blocked": "would now be blocked",
    "needs_approval": "would newly need approval",
    "needs_no_approval": "would no longer need approval",
    "changed": "would change in another way",
    "unknown": "can't be told",
    "same": "would stay the same",
}


class Outcome(Frozen):
    """What is worth keeping of one replay. It holds no content."""

    run_id: str
    task: str | None = None
    verdict: ReplayVerdict
    why: str | None = None

    @classmethod
    def of(cls, report: ReplayReport) -> Self:
        return cls(run_id=report.run_id, task=report.task, verdict=report.verdict, why=_why(report))


def _why(report: ReplayReport) -> str | None:
    if report.verdict == "same":
        return None
    if report.verdict == "unknown":
        return report.gaps[0]
    first = next((step for step in report.steps if step.differs), None)
    if first is None:
        return "The output differs"
    if first.replayed is None or report.verdict == "needs_no_approval":
        return f"No longer: {first.original}" if first.original else first.replayed
    return first.replayed


def tally(outcomes: Iterable[Outcome]) -> dict[ReplayVerdict, list[Outcome]]:
    """Every verdict has an entry, in the order of VERDICT_WORDS."""
    groups: dict[ReplayVerdict, list[Outcome]] = {verdict: [] for verdict in VERDICT_WORDS}
    for outcome in outcomes:
        groups[outcome.verdict].append(outcome)
    return groups


async def try_on(
    replayer: Replayer, store: DurableStore, run_ids: Iterable[str]
) -> AsyncIterator[Outcome]:
    """One outcome for each run. A run that has been deleted since it was listed can't be told."""
    for run_id in run_ids:
        try:
            recording = await read_recording(store, run_id)
        except NotFound as error:
            yield Outcome(run_id=run_id, verdict="unknown", why=error.message)
        else:
            yield Outcome.of(await replayer.replay(recording))
        # A replay never waits for anything, and would keep a server from its other work.
        await asyncio.sleep(0)
