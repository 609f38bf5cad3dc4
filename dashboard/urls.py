"""Every route. A project with its own URLs includes this module."""

from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("dashboard.api.urls")),
    path("", include("dashboard.approvals.urls")),
    path("", include("dashboard.audit_viewer.urls")),
    path("", include("dashboard.evals.urls")),
    path("", include("dashboard.gateway.urls")),
    path("", include("dashboard.governance.urls")),
    path("", include("dashboard.overview.urls")),
    path("", include("dashboard.runs.urls")),
    path("", include("dashboard.tenancy.urls")),
    path("", include("dashboard.triggers.urls")),
    path("", include("dashboard.threads.urls")),
    path("admin/", admin.site.urls),
]
