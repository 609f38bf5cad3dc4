"""What a trial has found so far, among the runs that the reader may see."""

from collections import Counter
from typing import Literal

from django.db.models import F
from pydantic import AwareDatetime, Field

from dashboard.evals.models import Trial
from dashboard.evals.trials import basis_of
from dashboard.evals.wording import LOOKS
from dashboard.tenancy.access import Action, Actor, allows
from harnessweaver.contract.base import Frozen
from harnessweaver.evals.whatif import Verdict

_EFFECTS: tuple[Verdict, ...] = ("blocked", "needs_approval", "needs_no_approval", "changed")


class TriedRunView(Frozen):
    run_id: str
    tenant: str
    task: str
    status: str = Field(description="How the recorded run ended.")
    created_at: AwareDatetime
    verdict: Verdict | None = Field(description="Null until the run has been replayed.")
    why: str = Field(description="The first decision that differs, or what the recording lacks.")
    line: int | None = Field(description="The line of the draft that decided it.")
    drifted: bool = Field(description="The current spec would change this run too.")


class TrialView(Frozen):
    profile: str
    state: Trial.State
    started_at: AwareDatetime
    ended_at: AwareDatetime | None
    draft: str = Field(description="The text that was tried.")
    stale: Literal["draft", "spec"] | None = Field(
        description="What has changed since: the draft, or a spec or published profile under it."
    )
    total: int
    replayed: int
    hidden: int = Field(description="Runs that you may not see. They are counted nowhere else.")
    counts: dict[Verdict, int] = Field(
        description="`same_end`: other decisions, to the same effect. "
        "`already`: the current spec changes these runs just as the draft does."
    )
    runs: list[TriedRunView] = Field(description="Newest first.")

    @property
    def affected(self) -> int:
        return sum(self.counts[verdict] for verdict in _EFFECTS)


def may_see(actor: Actor, tenant: str, task: str, principal: str) -> bool:
    if tenant != actor.tenant:
        return actor.is_superuser
    return allows(actor, Action.VIEW, task or None, started_by=principal)


def summarize(actor: Actor, trial: Trial) -> TrialView:
    of_run = {name: F(f"run__{name}") for name in ("tenant", "task", "status", "created_at")}
    own = ("run_id", "verdict", "why", "line", "drifted", "run__principal")
    rows = list(trial.runs.order_by("pk").values(*own, **of_run))
    runs = [
        TriedRunView.model_validate(row | {"verdict": row["verdict"] or None})
        for row in rows
        if may_see(actor, row["tenant"], row["task"], row.pop("run__principal"))
    ]
    counted = Counter(run.verdict for run in runs)
    return TrialView(
        profile=trial.profile.name,
        state=Trial.State(trial.state),
        started_at=trial.started_at,
        ended_at=trial.ended_at,
        draft=trial.draft,
        stale=_stale(trial),
        total=len(runs),
        replayed=len(runs) - counted[None],
        hidden=len(rows) - len(runs),
        counts={verdict: counted[verdict] for verdict in LOOKS},
        runs=runs,
    )


def _stale(trial: Trial) -> Literal["draft", "spec"] | None:
    if trial.draft != trial.profile.draft:
        return "draft"
    return "spec" if trial.basis != basis_of(trial.profile) else None
