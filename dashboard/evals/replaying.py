"""Replays stored runs inside a server, under the current spec and under a draft."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dashboard.core.database import in_database
from dashboard.core.errors import WrongState
from dashboard.core.served import runtime_for
from dashboard.evals.wording import first_control_in
from dashboard.governance.controls import read_profiles, with_version
from dashboard.governance.models import ProfileVersion
from dashboard.store import shared_store
from harnessweaver.contract.errors import NotFound, SpecError
from harnessweaver.contract.evals import ReplayReport
from harnessweaver.contract.governance import StoredProfiles
from harnessweaver.engine import Runtime
from harnessweaver.evals.replay import Recording, Replayer, read_recording
from harnessweaver.evals.whatif import Outcome, Verdict
from harnessweaver.spec import EffectiveSpec
from harnessweaver.stores.totals import InMemoryTotals

# A handler's own code runs in a replay, and may wait for something that never comes.
LONGEST_REPLAY_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Finding:
    report: ReplayReport
    verdict: Verdict
    why: str | None
    line: int | None
    drifted: bool


async def recording_of(run_id: str) -> Recording:
    try:
        return await read_recording(shared_store(), run_id)
    except NotFound as error:
        raise WrongState(error.message) from None


def runtime_of(recording: Recording) -> Runtime:
    if (runtime := runtime_for(recording.run.app)) is None:
        raise WrongState(
            f"The app {recording.run.app} isn't loaded here. "
            "Name its spec in `harnessweaver serve`."
        )
    return runtime


@contextmanager
def loading(runtime: Runtime) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise WrongState(f"The app {runtime.app} doesn't load. {error.message}") from None


class StoredRunReplayer:
    """Replays one run at a time. Raises WrongState for a run that it can't replay."""

    def __init__(self, draft: ProfileVersion | None = None) -> None:
        self._draft = draft
        # What the runs examined so far add to the totals that their recordings lack.
        self._totals = InMemoryTotals()
        self._published: dict[str, StoredProfiles] = {}
        self._loaded: dict[tuple[str, StoredProfiles], tuple[EffectiveSpec, Replayer]] = {}

    async def examine(self, run_id: str) -> Finding:
        recording = await recording_of(run_id)
        tenant = recording.run.record.tenant
        if tenant not in self._published:
            self._published[tenant] = await in_database(read_profiles, tenant)
        published, draft = self._published[tenant], self._draft
        stored = with_version(published, draft) if draft else published
        spec, report = await self._replay(recording, stored, self._totals)
        current = None
        if draft and report.verdict != "same":
            _, current = await self._replay(recording, published)
        outcome = Outcome.of(report, current)
        control = first_control_in(outcome.why or "")
        origin = spec.origin(control) if control else None
        return Finding(
            report,
            verdict=outcome.verdict,
            why=outcome.why,
            line=origin.line if origin and origin.file == str(draft) else None,
            drifted=current is not None and current.verdict not in ("same", "unknown"),
        )

    async def _replay(
        self, recording: Recording, stored: StoredProfiles, totals: InMemoryTotals | None = None
    ) -> tuple[EffectiveSpec, ReplayReport]:
        runtime = runtime_of(recording)
        if (runtime.app, stored) not in self._loaded:
            with loading(runtime):
                spec = await asyncio.to_thread(runtime.plans.spec, stored)
                self._loaded[runtime.app, stored] = spec, Replayer(runtime, spec)
        spec, replayer = self._loaded[runtime.app, stored]
        try:
            async with asyncio.timeout(LONGEST_REPLAY_SECONDS):
                return spec, await replayer.replay(recording, totals)
        except TimeoutError:
            raise WrongState(
                f"The replay was given up after {LONGEST_REPLAY_SECONDS:g} seconds."
            ) from None
