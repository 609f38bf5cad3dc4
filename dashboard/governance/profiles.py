"""Drafting, publishing and rolling back stored profiles."""

from collections.abc import Callable

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q

from dashboard.audit.trail import INSTALLATION, record
from dashboard.core.errors import WrongState
from dashboard.governance.checks import load_problems, review_of
from dashboard.governance.load_checks import problems_in_other_processes
from dashboard.governance.models import Profile, ProfileVersion
from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.models import Tenant
from harnessweaver.contract.errors import NotFound, PolicyDenied, ValidationFailed
from harnessweaver.plugins.versions import parse_version
from harnessweaver.support.jsonsafe import digest_of
from harnessweaver.support.problems import Problem, refusal

LONGEST_DRAFT = 200_000
LONGEST_VERSION = 40
LONGEST_NOTE = 200
_ALWAYS_THERE = (Profile.Kind.BASELINE.value, Profile.Kind.TENANT.value)

_Check = Callable[[ProfileVersion], list[Problem]]


def profiles_for(actor: Actor) -> list[Profile]:
    """The baseline, the tenant's own and the shared ones. The first two may be unsaved."""
    require(actor, Action.MANAGE, None)
    tenant = Tenant.objects.get(slug=actor.tenant)
    found = {
        "baseline": Profile(kind=Profile.Kind.BASELINE, name="baseline"),
        "tenant": Profile(kind=Profile.Kind.TENANT, name="tenant", tenant=tenant),
    }
    stored = Profile.objects.filter(Q(tenant=None) | Q(tenant=tenant))
    return list((found | {profile.name: profile for profile in stored}).values())


def find_profile(actor: Actor, name: str) -> Profile:
    for profile in profiles_for(actor):
        if profile.name == name:
            return profile
    raise NotFound("There is no such profile.")


def find_version(profile: Profile, version: str) -> ProfileVersion:
    for published in profile.history():
        if published.version == version:
            return published
    raise NotFound("This profile has no such version.")


def may_edit(actor: Actor, profile: Profile) -> bool:
    return actor.is_superuser or (profile.kind == Profile.Kind.TENANT and actor.is_admin)


def editable_profile(actor: Actor, name: str) -> Profile:
    profile = find_profile(actor, name)
    _require_editor(actor, profile)
    return profile


@transaction.atomic
def add_shared_profile(actor: Actor, name: str) -> Profile:
    profile = Profile(kind=Profile.Kind.LIBRARY, name=name)
    _require_editor(actor, profile)
    if name in _ALWAYS_THERE:
        raise ValidationFailed(f"The name {name} is taken. Choose another.")
    try:
        profile.full_clean()
    except ValidationError as error:
        raise ValidationFailed(" ".join(error.messages)) from None
    profile.save()
    _record(actor, profile, "profile.created")
    return profile


@transaction.atomic
def save_draft(actor: Actor, name: str, text: str, *, revision: int) -> Profile:
    """Keeps any text, valid or not. `revision` is that of the draft which the editor began from."""
    profile = _locked(actor, name)
    if text != profile.draft:
        _require_revision(profile, revision)
        profile.draft, profile.revision = text, revision + 1
        profile.save()
        _record(actor, profile, "profile.drafted", digest=digest_of(text))
    return profile


def publish(
    actor: Actor, name: str, *, revision: int, version: str, note: str = ""
) -> ProfileVersion:
    """Publish the draft as it was at `revision`. Raises SpecError if it has problems."""

    def candidate_of(profile: Profile) -> ProfileVersion:
        _require_revision(profile, revision)
        return ProfileVersion(profile=profile, version=version, text=profile.draft, note=note)

    return _release(actor, name, candidate_of, "profile.published", lambda c: review_of(c).problems)


def roll_back(actor: Actor, name: str, version: str, seen: str | None = None) -> ProfileVersion:
    """Publish an earlier text again under a new number, so that ranges pick it up too.

    `seen` is the version that the caller believes to be the latest.
    """

    def candidate_of(profile: Profile) -> ProfileVersion:
        if seen and (latest := profile.latest()) and latest.version != seen:
            raise WrongState(f"Someone has published {latest.version} meanwhile. Read it first.")
        return ProfileVersion(
            profile=profile,
            version=next_version(profile, patch=True),
            text=find_version(profile, version).text,
            note=f"Rolled back to {version}",
        )

    # The way back stays open for any text that loads, even if a tool that it names has gone since.
    return _release(actor, name, candidate_of, "profile.rolled_back", load_problems)


def draft_version(profile: Profile) -> ProfileVersion:
    """The draft as the unsaved version that publishing it would make."""
    return ProfileVersion(profile=profile, version=next_version(profile), text=profile.draft)


def next_version(profile: Profile, *, patch: bool = False) -> str:
    if (latest := profile.latest()) is None:
        return "1.0.0"
    major, minor, fix = parse_version(latest.version).core
    return f"{major}.{minor}.{fix + 1}" if patch else f"{major}.{minor + 1}.0"


def _release(
    actor: Actor,
    name: str,
    candidate_of: Callable[[Profile], ProfileVersion],
    action: str,
    check: _Check,
) -> ProfileVersion:
    """Check a version and publish it.

    The checks run outside the transaction, because other processes answer them through the
    database. They are repeated if another version was published meanwhile, because two versions
    that each load may still conflict.
    """
    newest = ProfileVersion.objects.values_list("pk", flat=True)
    while True:
        checked_after = newest.first()
        _require_publishable(candidate_of(editable_profile(actor, name)), check)
        with transaction.atomic():
            profile = _locked(actor, name)
            if newest.first() == checked_after:
                return _store(actor, candidate_of(profile), action)


def _require_publishable(candidate: ProfileVersion, check: _Check) -> None:
    latest = candidate.profile.latest()
    try:
        number = parse_version(candidate.version)
    except ValueError as error:
        raise ValidationFailed(str(error)) from None
    if latest and number <= parse_version(latest.version):
        raise ValidationFailed(f"Choose a version above {latest.version}, which is published.")
    if problems := check(candidate) or problems_in_other_processes(candidate):
        raise refusal(problems)


def _store(actor: Actor, candidate: ProfileVersion, action: str) -> ProfileVersion:
    profile, latest = candidate.profile, candidate.profile.latest()
    # A draft without changes of its own is rolled back together with the published text.
    if latest and profile.draft == latest.text != candidate.text:
        profile.draft, profile.revision = candidate.text, profile.revision + 1
        profile.save()
    candidate.published_by = actor.id_in(_chain_of(actor, profile))
    candidate.save()
    _record(
        actor,
        profile,
        action,
        version=candidate.version,
        replaces=latest and latest.version,
        note=candidate.note,
        digest=digest_of(candidate.text),
    )
    return candidate


def _locked(actor: Actor, name: str) -> Profile:
    """Locks every profile, so that versions are published one at a time."""
    profile = editable_profile(actor, name)
    if profile.pk is None:
        Profile.objects.bulk_create([profile], ignore_conflicts=True)
    list(Profile.objects.select_for_update().order_by("pk").values("pk"))
    return find_profile(actor, name)


def _require_editor(actor: Actor, profile: Profile) -> None:
    if not may_edit(actor, profile):
        raise PolicyDenied("Only a superuser can change a profile that reaches other tenants.")


def _require_revision(profile: Profile, revision: int) -> None:
    if profile.revision != revision:
        raise ValidationFailed("Someone else has changed the draft since you read it.")


def _record(actor: Actor, profile: Profile, action: str, **details: object) -> None:
    chain = _chain_of(actor, profile)
    record(chain, actor.id_in(chain), action, profile.name, details)


def _chain_of(actor: Actor, profile: Profile) -> str:
    return actor.tenant if profile.kind == Profile.Kind.TENANT else INSTALLATION
