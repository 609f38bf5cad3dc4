from django.http import HttpResponse
from django.utils import timezone
from ninja import Query, Router, Status
from pydantic import Field

from dashboard.core.api.shapes import Body, answers
from dashboard.core.database import in_database
from dashboard.core.periods import Within
from dashboard.evals import recordings, samples, trials
from dashboard.evals.downloads import YAML, case_file
from dashboard.evals.recordings import RunComparison
from dashboard.evals.samples import SampleFilter, SampleList, SampleReport
from dashboard.evals.summary import TrialView, summarize
from dashboard.overview.routes import period_in
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest

router = Router(tags=["Evals"])

_YAML = {"responses": {200: {"content": {YAML: {"schema": {"type": "string"}}}}}}


class NewTrial(Body):
    last: int = Field(trials.MOST_RUNS, ge=1, le=trials.MOST_RUNS, description="How many runs.")


@router.get("/evals", response=answers(SampleReport))
async def get_evals(
    request: ActorRequest, within: Within = "7d", zone: str = "UTC"
) -> SampleReport:
    """Online samples' pass rates and shadow guards, by the hours or days of `zone`."""
    period = period_in(zone, within, timezone.now())
    return await in_database(samples.read_report, request.actor, period)


@router.get("/evals/samples", response=answers(SampleList))
async def list_samples(request: ActorRequest, wanted: Query[SampleFilter]) -> SampleList:
    """The samples behind a figure, newest first."""
    return await in_database(samples.list_samples, request.actor, wanted)


@router.get("/runs/{run_id}/replay", response=answers(RunComparison, 409))
async def replay_run(request: ActorRequest, run_id: str) -> RunComparison:
    """Run it again under the current spec, from its recording alone. Nothing is called."""
    return await recordings.replay(request.actor, run_id)


@router.get("/runs/{run_id}/test-case", response=answers(None, 409), openapi_extra=_YAML)
async def save_as_test_case(request: ActorRequest, run_id: str) -> HttpResponse:
    """A redacted eval case with the run's recording, for those who manage its task."""
    return case_file(run_id, await recordings.as_test_case(request.actor, run_id))


@router.post("/profiles/{name}/what-if", response=answers(TrialView, 409, 413, status=202))
async def start_trial(
    request: ActorRequest, name: str, body: NewTrial | None = None
) -> Status[TrialView]:
    """Try the profile's saved draft on recent runs, in the background."""
    await in_database(trials.start_trial, request.actor, name, (body or NewTrial()).last)
    return Status(202, await in_database(_read_trial, request.actor, name))


@router.get("/profiles/{name}/what-if", response=answers(TrialView))
async def get_trial(request: ActorRequest, name: str) -> TrialView:
    """The latest trial. Poll it until its `state` is no longer `running`."""
    return await in_database(_read_trial, request.actor, name)


@router.post("/profiles/{name}/what-if/stop", response=answers(TrialView))
async def stop_trial(request: ActorRequest, name: str) -> TrialView:
    """What has been found so far is kept."""
    await in_database(trials.stop_trial, request.actor, name)
    return await in_database(_read_trial, request.actor, name)


@router.get("/profiles/{name}/what-if/runs/{run_id}", response=answers(RunComparison, 409))
async def replay_under_draft(request: ActorRequest, name: str, run_id: str) -> RunComparison:
    """One run of the latest trial, beside its replay under the draft as it was tried."""
    return await recordings.replay_under_draft(request.actor, name, run_id)


def _read_trial(actor: Actor, name: str) -> TrialView:
    return summarize(actor, trials.find_trial(actor, name))
