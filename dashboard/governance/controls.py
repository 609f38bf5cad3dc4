"""What administrators have set for a tenant, as the runtime reads it."""

from collections import defaultdict
from dataclasses import replace
from typing import TypeAlias

from django.db.models import Max, Q

from dashboard.core.accounts import TABLE
from dashboard.core.sql import Sql
from dashboard.governance.models import Profile, ProfileVersion
from dashboard.tenancy.access import VISITOR_PREFIX
from harnessweaver.contract.governance import StoredProfiles, TenantControls

# Every process asks this each second for each busy tenant, and the ORM takes ten times as long.
_SETTINGS = f"""
    WITH own AS (SELECT id FROM tenancy_tenant WHERE slug = :tenant),
        disabled (id, name) AS (
            SELECT {TABLE.key}, CAST({TABLE.username} AS TEXT) FROM {TABLE.name}
            WHERE NOT {TABLE.is_active}
        )
    SELECT 'paused', key FROM tenancy_pause WHERE tenant_id IN (SELECT id FROM own)
    UNION SELECT 'member', name FROM tenancy_principal
        WHERE tenant_id IN (SELECT id FROM own)
            AND (NOT is_active OR user_id IN (SELECT id FROM disabled))
    UNION SELECT 'visitor', name FROM disabled
    UNION SELECT 'limit', '' FROM governance_spendlimit WHERE tenant_id IN (SELECT id FROM own)
    UNION SELECT 'profiles', count(*) || ' ' || COALESCE(max(id), 0) FROM governance_profileversion
"""

# What an administrator has set, as pairs of a kind and a name. While it is equal, so are the
# controls: a published version never changes, so counting them stands for their texts.
Settings: TypeAlias = frozenset[tuple[str, str]]


def read_settings(tenant: str) -> Settings:
    return frozenset(Sql().all(_SETTINGS, tenant=tenant))


def read_controls(tenant: str, settings: Settings | None = None) -> TenantControls:
    """The baseline and the shared profiles apply to every tenant, even an unregistered one."""
    named = defaultdict(list)
    for kind, name in settings or read_settings(tenant):
        named[kind].append(name)
    visitors = [VISITOR_PREFIX + name for name in named["visitor"]]
    return TenantControls(
        profiles=read_profiles(tenant),
        paused=frozenset(named["paused"]),
        disabled_principals=frozenset(named["member"] + visitors),
        has_spend_limits=bool(named["limit"]),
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
