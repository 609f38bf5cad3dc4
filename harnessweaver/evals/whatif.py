"""What a change would have done to many recorded runs."""

from collections.abc import AsyncIterator, Iterable
from typing import Literal, Self, TypeAlias

from harnessweaver.contract.base import Frozen
from harnessweaver.contract.durable import DurableStore
from harnessweaver.contract.errors import NotFound
from harnessweaver.contract.evals import ReplayReport, ReplayVerdict
from harnessweaver.evals.comparison import side_by_side
from harnessweaver.evals.replay import Replayer, read_recording

# `already` is a difference that the spec makes without the draft too.
Verdict: TypeAlias = ReplayVerdict | Literal["already"]

# In the order in which a summary lists them. Each follows a count, or a run's id.
VERDICT_WORDS: dict[Verdict, str] = {
    "blocked": "would now be blocked",
    "needs_approval": "would newly need approval",
    "needs_no_approval": "would no longer need approval",
    "changed": "would change in another way",
    "unknown": "can't be told",
    "already": "would change even without this draft",
    "same": "would stay the same",
}


class Outcome(Frozen):
    """What is worth keeping of one replay. It holds no content."""

    run_id: str
    task: str | None = None
    verdict: Verdict
    why: str | None = None

    @classmethod
    def of(cls, report: ReplayReport, current: ReplayReport | None = None) -> Self:
        """`current` is the same run replayed without the draft."""
        verdict: Verdict = report.verdict
        if current is not None and verdict not in ("same", "unknown"):
            # The reason given is the draft's own, even where an older change shows first.
            own = side_by_side(current.replayed, report.replayed)
            alike = current.replayed.output == report.replayed.output
            alike &= not any(step.differs for step in own)
            if current.verdict == verdict and (alike or verdict != "changed"):
                verdict, report = "already", current
            else:
                report = report.model_copy(update={"steps": own})
        return cls(run_id=report.run_id, task=report.task, verdict=verdict, why=_why(report))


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


def tally(outcomes: Iterable[Outcome]) -> dict[Verdict, list[Outcome]]:
    """Every verdict has an entry, in the order of VERDICT_WORDS."""
    groups: dict[Verdict, list[Outcome]] = {verdict: [] for verdict in VERDICT_WORDS}
    for outcome in outcomes:
        groups[outcome.verdict].append(outcome)
    return groups


async def judge_all(
    store: DurableStore, run_ids: Iterable[str], draft: Replayer, current: Replayer | None = None
) -> AsyncIterator[Outcome]:
    """One outcome for each run. A run that has been deleted since it was listed can't be told."""
    for run_id in run_ids:
        try:
            recording = await read_recording(store, run_id)
        except NotFound as error:
            yield Outcome(run_id=run_id, verdict="unknown", why=error.message)
        else:
            report = await draft.replay(recording)
            before = current if report.verdict != "same" else None
            yield Outcome.of(report, await before.replay(recording) if before else None)
