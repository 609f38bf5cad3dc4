"""Whether a version may be published."""

from dashboard.governance.controls import read_profiles, with_version
from dashboard.governance.models import Profile, ProfileVersion
from dashboard.jobs.served import runtimes
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.governance import StoredProfiles
from harnessweaver.support.problems import Problem, problems_in


def source_name(candidate: ProfileVersion) -> str:
    return str(candidate)


def problems_with(candidate: ProfileVersion) -> list[Problem]:
    """What is wrong with the text itself or, failing that, with a served app once it applies."""
    try:
        _check_alone(candidate)
    except SpecError as error:
        return problems_in(error)
    for tenant in _tenants_reached(candidate.profile):
        before = read_profiles(tenant)
        for runtime in runtimes().values():
            error_after = _load_error(runtime.spec, with_version(before, candidate))
            # An app that is broken already must not stand in the way of mending another.
            if error_after and not _load_error(runtime.spec, before):
                where = f"The app {runtime.app} would stop loading"
                where += f" for the tenant {tenant}" if tenant else ""
                return [Problem(where), *problems_in(error_after)]
    return []


def _tenants_reached(profile: Profile) -> list[str | None]:
    """None stands for all the tenants that have no profile of their own."""
    if profile.tenant:
        return [profile.tenant.slug]
    with_profile = Profile.objects.filter(kind=Profile.Kind.TENANT, versions__isnull=False)
    return [None, *sorted(set(with_profile.values_list("tenant__slug", flat=True)))]


def _load_error(spec: "EffectiveSpec", profiles: StoredProfiles) -> SpecError | None:
    try:
        spec.with_stored(profiles)
    except SpecError as error:
        return error
    return None
