"""Whether a version may be published."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dashboard.core.served import runtimes
from dashboard.governance.controls import read_profiles, with_version
from dashboard.governance.models import Profile, ProfileVersion
from dashboard.governance.surroundings import surroundings_of
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.governance import StoredProfiles
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.checks.idle import idle_under
from harnessweaver.spec.checks.review import Review, review
from harnessweaver.spec.loading import profile_alone
from harnessweaver.support.problems import Problem, problems_in


def review_of(candidate: ProfileVersion) -> Review:
    """Its `problems` keep a version from being published, and its `warnings` don't.

    Those that are about the text have `str(candidate)` as their file.
    """
    if problems := load_problems(candidate):
        return Review(problems)
    alone, profile = _alone(candidate), candidate.profile
    found = review(alone, surroundings_of(profile))
    for app in _apps_without(profile):
        idle = idle_under(app, alone, only_lowers=profile.kind == Profile.Kind.TENANT)
        found.warnings += [alone.assembly.tree.problem(path, message) for path, message in idle]

    def own(listed: list[Problem]) -> list[Problem]:
        """The profiles that it extends aren't its author's to mend."""
        in_text = (problem for problem in dict.fromkeys(listed) if problem.file == str(candidate))
        return sorted(in_text, key=lambda problem: problem.line or 0)

    return Review(own(found.problems), own(found.warnings))


def load_problems(candidate: ProfileVersion) -> list[Problem]:
    """Why the text itself or, failing that, an app of this process under it would not load."""
    try:
        _alone(candidate)
    except SpecError as error:
        return problems_in(error)
    for runtime in runtimes().values():
        if problems := problems_for_app(runtime.spec, candidate):
            return problems
    return []


def problems_for_app(spec: EffectiveSpec, candidate: ProfileVersion) -> list[Problem]:
    for tenant in _tenants_reached(candidate.profile):
        before = read_profiles(tenant)
        error_after = _load_error(spec, with_version(before, candidate))
        # An app that is broken already must not stand in the way of mending another.
        if error_after and not _load_error(spec, before):
            where = f"The app {spec.name} would stop loading"
            where += f" for the tenant {tenant}" if tenant else ""
            return [Problem(where), *problems_in(error_after)]
    return []


def _alone(candidate: ProfileVersion) -> EffectiveSpec:
    return profile_alone(candidate.stored(), candidate.profile.kind, read_profiles(None).library)


def _apps_without(profile: Profile) -> Iterator[EffectiveSpec]:
    """The apps of this process that a profile reaches, with the other profiles."""
    stored = read_profiles(None) if profile.tenant else replace(read_profiles(None), baseline=None)
    for runtime in runtimes().values():
        with suppress(SpecError):
            spec = runtime.plans.spec(stored)
            extended = {version.partition("@")[0] for version in spec.profile_versions}
            if profile.kind != Profile.Kind.LIBRARY or profile.name in extended:
                yield spec


def _tenants_reached(profile: Profile) -> list[str | None]:
    """None stands for all the tenants that have no profile of their own."""
    if profile.tenant:
        return [profile.tenant.slug]
    with_profile = Profile.objects.filter(kind=Profile.Kind.TENANT, versions__isnull=False)
    return [None, *sorted(set(with_profile.values_list("tenant__slug", flat=True)))]


def _load_error(spec: EffectiveSpec, profiles: StoredProfiles) -> SpecError | None:
    try:
        spec.with_stored(profiles)
    except SpecError as error:
        return error
    return None
