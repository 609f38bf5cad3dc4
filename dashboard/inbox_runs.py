"""For `harnessweaver run --inbox`: an app on the dashboard's database, as a server loads it."""

from pathlib import Path

from dashboard.bootstrap import set_up_django
from dashboard.core.database import outages_as_unavailable
from harnessweaver import Harness
from harnessweaver.engine import Runtime
from harnessweaver.errors import ValidationFailed


def open_harness(spec: Path, env: str | None, tenant: str | None) -> tuple[Harness, str]:
    """Also returns the tenant. It must exist, or nobody could sign in to see the run."""
    set_up_django()
    from dashboard.governance.loading import load_served_spec
    from dashboard.store import shared_store
    from dashboard.tenancy.models import Tenant

    with outages_as_unavailable():
        known = list(Tenant.objects.order_by("slug").values_list("slug", flat=True))
    if not known:
        raise ValidationFailed(
            "This dashboard has no tenant, so it has no inbox. Use the same HARNESSWEAVER_HOME and "
            "DATABASE_URL as `harnessweaver serve`, or add someone with `harnessweaver principal`."
        )
    if tenant is None and len(known) == 1:
        (tenant,) = known
    if tenant is None or tenant not in known:
        raise ValidationFailed(f"Name a tenant with --tenant: {', '.join(known[:20])}.")
    return Harness(Runtime(load_served_spec(spec, env), store=shared_store())), tenant
