"""Runs a recorded run again under another spec, from the recording alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harnessweaver.contract.clock import FakeClock
from harnessweaver.contract.durable import DurableStore, JournalEntry, StoredRun
from harnessweaver.contract.enums import RunStatus, TraceKind
from harnessweaver.contract.errors import NotFound, ValidationFailed
from harnessweaver.contract.evals import ReplayReport
from harnessweaver.contract.ports import offline
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.threads import StoredThread
from harnessweaver.engine.lifecycle import threads
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.lifecycle.starting import Start, new_run
from harnessweaver.engine.state.recording import SEAL
from harnessweaver.engine.state.results import read_result, require_run
from harnessweaver.engine.state.variables import setting
from harnessweaver.evals.comparison import side_by_side, verdict_on, was_cancelled_there
from harnessweaver.evals.playback import Playback
from harnessweaver.evals.stage import Stage
from harnessweaver.spec import EffectiveSpec
from harnessweaver.stores.totals import InMemoryTotals


@dataclass(frozen=True, slots=True)
class Recording:
    run: StoredRun
    result: RunResult
    journal: Sequence[JournalEntry]
    thread: StoredThread = field(default_factory=StoredThread)


async def read_recording(store: DurableStore, run_id: str) -> Recording:
    run = await require_run(store, run_id)
    if not run.resumable:
        raise NotFound(f"Run {run_id} is an inline session, which has no task to run again.")
    if not run.record.status.is_terminal:
        raise NotFound(f"Run {run_id} hasn't ended yet. Replay it once it has.")
    journal = await store.journal(run_id)
    if not any(entry.kind == SEAL for entry in journal):
        raise NotFound(
            f"Run {run_id} was not recorded. Set `state.record: true` in the spec, and later "
            "runs can be replayed."
        )
    thread = await threads.as_it_started(store, run, journal)
    return Recording(run, await read_result(store, run_id), journal, thread)


class Replayer:
    """Replays under one spec, one run at a time: each sets the clock to when it was started."""

    def __init__(self, real: Runtime, spec: EffectiveSpec) -> None:
        self._clock = FakeClock()
        self._stage = Stage(real, spec, self._clock)

    async def replay(
        self, recording: Recording, totals: InMemoryTotals | None = None
    ) -> ReplayReport:
        """A total that the recording lacks is counted in `totals`, along with earlier replays."""
        record, original = recording.run.record, recording.result
        playback = Playback(recording.journal, recording.thread)
        self._clock.set(record.created_at)
        with self._stage.rehearsing(playback, totals) as runtime, setting({offline: True}):
            replayed = await self._run(runtime, recording, playback)
        if was_cancelled_there(original, replayed):
            playback.gaps.clear()
            replayed = replayed.model_copy(
                update={
                    "status": original.status,
                    "error": original.error,
                    "approval": None,
                    "approvals": (),
                }
            )
        gaps = tuple(dict.fromkeys([*playback.gaps, *_new_failures(original, replayed)]))
        steps = side_by_side(original, replayed)
        changes = tuple(
            f"{step.original or 'Nothing'} -> {step.replayed or 'nothing'}"
            for step in steps
            if step.differs
        )
        same_output = original.output == replayed.output
        differs = bool(changes) or not same_output
        return ReplayReport(
            run_id=record.run_id,
            task=record.task,
            original=original,
            replayed=replayed,
            same_status=original.status == replayed.status,
            same_output=same_output,
            changes=changes + gaps,
            model_answers=playback.model_answers,
            model_answers_used=playback.model_answers_used,
            changed_requests=playback.changed_requests,
            missing_tool_results=playback.missing_tool_results,
            gaps=gaps,
            steps=steps,
            verdict=verdict_on(original, replayed, differs=differs, has_gaps=bool(gaps)),
        )

    async def _run(self, runtime: Runtime, recording: Recording, playback: Playback) -> RunResult:
        record = recording.run.record
        env = record.envelope
        start = Start(
            record.task,
            record.input,
            env.principal,
            env.tenant,
            attributes=env.attributes,
            end_user=env.end_user,
        )
        try:
            # The stored input is as the guards left it, which its type might no longer accept.
            run = await new_run(runtime, start, checks_input=False)
        except (NotFound, ValidationFailed) as error:
            playback.gaps.append(error.message)
            return RunResult(run_id=record.run_id, status=RunStatus.FAILED, error=error.to_info())
        run.state.env = run.env.model_copy(update={"labels": env.labels})
        playback.gaps += playback.blind_spots(run.plan)
        return await playback.answer_requests(runtime, await runtime.run_new(run))


def _new_failures(original: RunResult, replayed: RunResult) -> list[str]:
    """A control that breaks only in the replay most likely needs the network."""

    def broken(result: RunResult) -> set[str]:
        return {
            e.source for e in result.trace if e.kind == TraceKind.FAILURE or e.details.get("failed")
        }

    return [
        f"{source} failed without the network."
        for source in sorted(broken(replayed) - broken(original))
    ]
