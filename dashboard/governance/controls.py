"""What administrators have set for a tenant, as the runtime reads it."""

from dataclasses import replace

from django.contrib.auth.models import User
from django.db.models import Max, Q

from dashboard.governance.models import Profile, ProfileVersion, SpendLimit
from dashboard.tenancy.access import VISITOR_PREFIX
from dashboard.tenancy.models import Pause, Principal
from harnessweaver.contract.governance import StoredProfiles, TenantControls


def read_controls(tenant: str) -> TenantControls:
    """The baseline and the shared profiles bind any tenant string, registered or not."""
    paused = Pause.objects.filter(tenant__slug=tenant).values_list("key", flat=True)
    return TenantControls(
        profiles=read_profiles(tenant),
        paused=frozenset(paused),
        disabled_principals=_disabled_principals(tenant),
        has_spend_limits=SpendLimit.objects.filter(tenant__slug=tenant).exists(),
    )


def read_profiles(tenant: str | None) -> StoredProfiles:
    """With None, those of a tenant that has no profile of its own."""
    relevant = Profile.objects.filter(Q(tenant=None) | Q(tenant__slug=tenant))
    newest = relevant.annotate(newest=Max("versions")).values("newest")
    served = ProfileVersion.objects.filter(Q(pk__in=newest) | Q(profile__kind=Profile.Kind.LIBRARY))
    profiles = StoredProfiles()
    for version in served.select_related("profile").order_by("id"):
        profiles = with_version(profiles, version)
    return profiles


def with_version(profiles: StoredProfiles, version: ProfileVersion) -> StoredProfiles:
    """What `profiles` become when the version is published. It need not be saved."""
    if version.profile.kind == Profile.Kind.BASELINE:
        return replace(profiles, baseline=version.stored())
    if version.profile.kind == Profile.Kind.TENANT:
        return replace(profiles, tenant=version.stored())
    return replace(profiles, library=(*profiles.library, version.stored()))


def _disabled_principals(tenant: str) -> frozenset[str]:
    members = Principal.objects.filter(
        Q(is_active=False) | Q(user__is_active=False), tenant__slug=tenant
    )
    visitors = User.objects.filter(is_active=False).values_list("username", flat=True)
    return frozenset(
        [*members.values_list("name", flat=True), *(VISITOR_PREFIX + name for name in visitors)]
    )
