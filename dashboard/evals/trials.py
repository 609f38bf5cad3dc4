"""Starting, stopping and finding trials of a draft. Each function checks access."""

from django.db import transaction
from django.db.models import Max, Q
from django.db.models.functions import Now
from django.utils import timezone

from dashboard.audit.trail import INSTALLATION, record
from dashboard.core.errors import WrongState
from dashboard.core.served import runtimes
from dashboard.evals.models import Trial, TriedRun
from dashboard.governance.checks import load_problems
from dashboard.governance.models import Profile, ProfileVersion
from dashboard.governance.profiles import draft_version, editable_profile
from dashboard.runs.models import Run
from dashboard.tenancy.access import Action, Actor, visible
from harnessweaver.contract.errors import NotFound, ValidationFailed
from harnessweaver.support.jsonsafe import digest_of

MOST_RUNS = 1_000


def start_trial(actor: Actor, name: str, last: int = MOST_RUNS) -> None:
    """Queue the newest recorded runs. Asking again while the same draft is tried does nothing."""
    profile = editable_profile(actor, name)
    _require_worth_trying(profile)
    candidates = Run.objects.filter(recorded=True, ended_at__isnull=False, app__in=list(runtimes()))
    if profile.tenant:
        candidates = visible(actor, Action.VIEW, candidates)
    newest = list(candidates.order_by("-created_at").values_list("pk", flat=True)[:last])
    if not newest:
        raise WrongState(
            "There is no recorded run that you may see to try it on. With `state.record: true` "
            "in a served app's spec, its later runs are recorded."
        )
    with transaction.atomic():
        list(Profile.objects.filter(pk=profile.pk).select_for_update().values("pk"))
        earlier = Trial.objects.filter(profile=profile)
        if earlier.filter(state=Trial.State.RUNNING, draft=profile.draft).exists():
            return
        # Lock the trial before its runs, as the background job does, so that they can't deadlock.
        earlier.update(state=Trial.State.STOPPED)
        earlier.delete()
        apps = sorted(runtimes())
        trial = Trial.objects.create(
            profile=profile,
            draft=profile.draft,
            apps=apps,
            basis=basis_of(profile),
            held_until=Now(),
        )
        # Locked, since `prune` may be deleting some of them.
        kept = Run.objects.filter(pk__in=newest).select_for_update(skip_locked=True, no_key=True)
        still_there = set(kept.values_list("pk", flat=True))
        rows = [TriedRun(trial=trial, run_id=each) for each in newest if each in still_there]
        TriedRun.objects.bulk_create(rows)
        chain = actor.tenant if profile.tenant else INSTALLATION
        details = {"runs": len(rows), "digest": digest_of(profile.draft)}
        record(chain, actor.id_in(chain), "profile.tried", profile.name, details)


def _require_worth_trying(profile: Profile) -> None:
    latest = profile.latest()
    if profile.draft == (latest.text if latest else ""):
        state = f"the same as {latest.version}, which is published" if latest else "empty"
        raise WrongState(f"There is nothing to try: the draft is {state}.")
    if problems := load_problems(draft_version(profile)):
        raise ValidationFailed(
            "The draft doesn't load, so it can't be tried.",
            errors=[{"path": ["draft"], "message": str(problem)} for problem in problems],
        )


def stop_trial(actor: Actor, name: str) -> None:
    """What has been found so far is kept."""
    running = Trial.objects.filter(pk=find_trial(actor, name).pk, state=Trial.State.RUNNING)
    running.update(state=Trial.State.STOPPED, ended_at=timezone.now())


def latest_trial(actor: Actor, name: str) -> Trial | None:
    profile = editable_profile(actor, name)
    return Trial.objects.filter(profile_id=profile.pk).select_related("profile").first()


def find_trial(actor: Actor, name: str) -> Trial:
    if (trial := latest_trial(actor, name)) is None:
        raise NotFound("This profile's draft hasn't been tried on recent runs.")
    return trial


def tried_version(trial: Trial) -> ProfileVersion:
    """The unsaved version that publishing the tried text would make."""
    version = draft_version(trial.profile)
    version.text = trial.draft
    return version


def basis_of(profile: Profile) -> str:
    """Changes when a served spec does, or when a profile that bears on this one is published."""
    versions = ProfileVersion.objects.all()
    if profile.tenant_id:
        versions = versions.filter(Q(profile__tenant=None) | Q(profile=profile))
    specs = {app: runtime.spec.digest for app, runtime in sorted(runtimes().items())}
    return digest_of([specs, versions.aggregate(newest=Max("pk"))["newest"]])
