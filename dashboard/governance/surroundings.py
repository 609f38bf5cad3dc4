"""The tools, tasks and roles that a profile's rules may name, in every live process."""

from collections.abc import Iterable

from django.db.models import Count, Q

from dashboard.core.served import runtimes
from dashboard.governance.models import Profile, ServedApp
from dashboard.jobs.health import worker_health
from dashboard.tenancy.models import Role
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.checks.surroundings import AppOutline, Surroundings


def announce_apps(specs: Iterable[EffectiveSpec]) -> None:
    """Every server and worker does this as it starts, for those that lack its apps."""
    rows = [
        ServedApp(name=spec.name, outline=AppOutline.of(spec).model_dump_json()) for spec in specs
    ]
    ServedApp.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["name"], update_fields=["outline"]
    )


def surroundings_of(profile: Profile) -> Surroundings:
    """A profile that reaches every tenant may name the roles of any."""
    elsewhere = worker_health().apps - runtimes().keys()
    announced = ServedApp.objects.filter(name__in=elsewhere).order_by("name")
    apps = [AppOutline.of(runtime.spec) for runtime in runtimes().values()]
    apps += [AppOutline.model_validate_json(app.outline) for app in announced]
    is_complete = bool(apps) and len(announced) == len(elsewhere)
    roles = Role.objects.filter(tenant=profile.tenant) if profile.tenant else Role.objects.all()
    holders = Count("principals", filter=Q(principals__is_active=True))
    held = dict(roles.order_by("name").values("name").annotate(n=holders).values_list("name", "n"))
    return Surroundings(
        tuple(_for_tenant(app, profile.tenant.slug) if profile.tenant else app for app in apps),
        # A shared profile may be meant for an app that extends it later.
        has_every_app=is_complete and profile.kind != Profile.Kind.LIBRARY,
        roles=list(held),
        vacant_roles={name for name, count in held.items() if not count},
    )


def _for_tenant(app: AppOutline, tenant: str) -> AppOutline:
    tools = tuple(tool for tool in app.tools if not tool.tenants or tenant in tool.tenants)
    return app.model_copy(update={"tools": tools})
