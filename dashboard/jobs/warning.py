"""The banner that says that runs are queued and nothing will advance them."""

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from dashboard.core.database import uses_postgres
from dashboard.jobs.health import worker_health


def worker_warning(tenant: str) -> SafeString:
    """Its element is always there, and empty while all is well."""
    health = worker_health(tenant)
    context = {
        "apps": health.unserved_apps,
        "queued": sum(health.queued_by_app[app] for app in health.unserved_apps),
        "has_workers": bool(health.workers),
        "command": "worker" if uses_postgres() else "serve",
    }
    return render_to_string("pages/worker_warning.html", context)
