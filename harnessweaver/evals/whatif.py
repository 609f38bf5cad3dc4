"""What a change would have done to many recorded runs."""

from collections.abc import AsyncIterator, Iterable
from typing import Literal, Self, TypeAlias

from harnessweaver.contract.base import Frozen
from harnessweaver.contract.durable import DurableStore
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.errors import NotFound
from harnessweaver.contract.evals import ReplayReport, ReplayVerdict
from harnessweaver.contract.runs import RunResult
from harnessweaver.evals.comparison import side_by_side
from harnessweaver.evals.replay import Replayer, read_recording
from harnessweaver.stores.totals import InMemoryTotals

# `same_end`: other controls decide, to the same effect, as when a second rule asks for an approval
# that was needed anyway. `already` is a difference that the spec makes without the draft too.
Verdict: TypeAlias = ReplayVerdict | Literal["same_end", "already"]

# In the order in which a summary lists them. Each follows a count, or a run's id.
VERDICT_WORDS: dict[Verdict, str] = {
    "blocked": "would now be blocked",
    "needs_approval": "would newly need approval",
    "needs_no_approval": "would no longer need approval",
    "changed": "would change in another way",
    "unknown": "can't be told",
    "same_end": "would end the same, by other decisions",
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
        if verdict == "changed" and _ends_alike(report):
            verdict = "same_end"
        return cls(run_id=report.run_id, task=report.task, verdict=verdict, why=_why(report))


def _ends_alike(report: ReplayReport) -> bool:
    same_calls = _calls(report.original) == _calls(report.replayed)
    return report.same_status and report.same_output and same_calls and not report.changed_requests


def _calls(result: RunResult) -> set[tuple[str, str]]:
    ran = (event.details for event in result.trace if event.hook == HookPoint.TOOL_AFTER)
    return {(details["place"], details["tool"]) for details in ran if "place" in details}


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
    """One outcome for each run. A run that has been deleted since it was listed can't be told.

    The runs must come oldest first, since a new running total counts each on top of those before.
    """
    totals = InMemoryTotals()
    for run_id in run_ids:
        try:
            recording = await read_recording(store, run_id)
        except NotFound as error:
            yield Outcome(run_id=run_id, verdict="unknown", why=error.message)
        else:
            report = await draft.replay(recording, totals)
            before = current if report.verdict != "same" else None
            yield Outcome.of(report, await before.replay(recording) if before else None)
