from django.apps import AppConfig

from dashboard.tenancy import admin_menu, navigation
from dashboard.tenancy.admin_menu import Entry
from dashboard.tenancy.navigation import Section


class AuditViewerConfig(AppConfig):
    name = "dashboard.audit_viewer"

    def ready(self) -> None:
        navigation.register(
            Section(90, "audit", "Audit", "audit", shown_to=lambda actor: actor.may_audit)
        )
        admin_menu.register(
            "Records", Entry(210, "Audit", "audit", "audit", "Every answer, sign-in and change.")
        )
