"""Whether a version may be published."""

from dataclasses import replace
from typing import Any

from dashboard.core.served import runtimes
from dashboard.governance.controls import read_profiles, with_version
from dashboard.governance.models import Profile, ProfileVersion
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.governance import StoredProfiles
from harnessweaver.spec import EffectiveSpec, check_profile
from harnessweaver.support.problems import Problem, problems_in

_CHECKED_AS = "draft@0.0.0"


def problems_with(candidate: ProfileVersion) -> list[Problem]:
    """What is wrong with the text itself or, failing that, with an app of this process under it.

    A problem in the text has `str(candidate)` as its file.
    """
    if problems := _problems_alone(candidate):
        return problems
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


def _problems_alone(candidate: ProfileVersion) -> list[Problem]:
    role: Any = candidate.profile.kind
    problems = check_profile(candidate.text, role=role, library=read_profiles(None).library)
    return [
        replace(problem, file=str(candidate)) if problem.file == _CHECKED_AS else problem
        for problem in problems
    ]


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
