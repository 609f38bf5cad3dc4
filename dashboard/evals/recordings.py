"""What people do with one run's recording. Each function checks access.

A recording holds what a run's page may not show, such as tools' results. So its text leaves only
for those who manage the run's task, and each time is audited.
"""

from pydantic import Field

from dashboard.audit.trail import record
from dashboard.core.database import in_database
from dashboard.evals.downloads import case_file_name
from dashboard.evals.replaying import Finding, StoredRunReplayer, loading, recording_of, runtime_of
from dashboard.evals.summary import may_see
from dashboard.evals.trials import find_trial, tried_version
from dashboard.governance.models import ProfileVersion
from dashboard.runs.listing import find_run
from dashboard.runs.models import Run
from dashboard.runs.sight import require_content
from dashboard.tenancy.access import Action, Actor, allows, require
from harnessweaver import RunResult, RunStatus
from harnessweaver.contract.base import Frozen, Json
from harnessweaver.contract.errors import NotFound
from harnessweaver.contract.evals import ComparedStep
from harnessweaver.evals.incidents import case_from
from harnessweaver.evals.whatif import Verdict


class Ending(Frozen):
    status: RunStatus
    reason: str | None = Field(description="Why it stopped or waits.")
    output: Json = Field(description="Null unless `shows_outputs`.")


class RunComparison(Frozen):
    run_id: str
    verdict: Verdict
    why: str | None = Field(description="The deciding difference, or what the recording lacks.")
    drifted: bool = Field(description="Under a draft: the current spec changes this run too.")
    original: Ending
    replayed: Ending
    same_output: bool
    shows_outputs: bool = Field(description="Where they differ, to those who manage the task.")
    steps: tuple[ComparedStep, ...]
    first_difference: int | None = Field(description="An index into `steps`.")
    gaps: tuple[str, ...] = Field(description="What the recording can't tell.")
    changed_requests: int = Field(
        description="Recorded answers that were reused although the model's prompt has changed."
    )


def may_read_recording(actor: Actor, run: Run) -> bool:
    return run.tenant == actor.tenant and allows(actor, Action.MANAGE, run.task or None)


async def replay(actor: Actor, run_id: str) -> RunComparison:
    """Under the current spec."""
    return await compare(actor, await in_database(find_run, actor, run_id))


async def replay_under_draft(actor: Actor, name: str, run_id: str) -> RunComparison:
    return await compare(actor, *await in_database(find_tried_run, actor, name, run_id))


def find_tried_run(actor: Actor, name: str, run_id: str) -> tuple[Run, ProfileVersion]:
    """With the draft as it was tried."""
    trial = find_trial(actor, name)
    row = trial.runs.filter(run=run_id).select_related("run").first()
    if row is None or not may_see(actor, row.run.tenant, row.run.task, row.run.principal):
        raise NotFound("The latest trial of this profile has no such run that you may see.")
    return row.run, tried_version(trial)


async def compare(actor: Actor, run: Run, draft: ProfileVersion | None = None) -> RunComparison:
    """`run` is one that `find_run` or `find_tried_run` gave this actor."""
    if run.tenant == actor.tenant:
        await in_database(require_content, actor, run)
    found = await StoredRunReplayer(draft).examine(run.pk)
    report = found.report
    has_new_output = not report.same_output and report.replayed.output is not None
    shows_outputs = has_new_output and may_read_recording(actor, run)
    if shows_outputs:
        await in_database(_audit, actor, run, "run.replayed")
    # A reason may be in an approver's words, which are read only inside their tenant.
    return _comparison(found, shows_outputs=shows_outputs, shows_reasons=run.tenant == actor.tenant)


async def as_test_case(actor: Actor, run_id: str) -> str:
    """A redacted dataset of one case, as YAML."""
    run = await in_database(find_run, actor, run_id)
    require(actor, Action.MANAGE, run.task or None)
    await in_database(require_content, actor, run)
    recording = await recording_of(run_id)
    runtime = runtime_of(recording)
    with loading(runtime):
        text = await case_from(runtime, recording, case_file_name(run_id))
    await in_database(_audit, actor, run, "run.saved_as_case")
    return text


def _audit(actor: Actor, run: Run, action: str) -> None:
    record(run.tenant, actor.id, action, run.pk, {"task": run.task})


def _comparison(found: Finding, *, shows_outputs: bool, shows_reasons: bool) -> RunComparison:
    report = found.report
    original, replayed = (
        Ending(
            status=result.status,
            reason=_reason(result) if shows_reasons else None,
            output=result.output if shows_outputs else None,
        )
        for result in (report.original, report.replayed)
    )
    return RunComparison(
        run_id=report.run_id,
        verdict=found.verdict,
        why=found.why,
        drifted=found.drifted,
        original=original,
        replayed=replayed,
        same_output=report.same_output,
        shows_outputs=shows_outputs,
        steps=report.steps,
        first_difference=next((n for n, step in enumerate(report.steps) if step.differs), None),
        gaps=report.gaps,
        changed_requests=report.changed_requests,
    )


def _reason(result: RunResult) -> str | None:
    if result.error:
        return result.error.message
    return result.approval.reason if result.approval else None
