from django.urls import URLPattern, URLResolver, path

from dashboard.audit_viewer import views

urlpatterns: list[URLPattern | URLResolver] = [
    path("audit/", views.trail, name="audit"),
    path("audit/verify/", views.verify, name="audit-verify"),
    path("audit/export.<slug:file_format>", views.export, name="audit-export"),
    path(
        "audit/side-effects.<slug:file_format>",
        views.export_side_effects,
        name="audit-side-effects",
    ),
]
