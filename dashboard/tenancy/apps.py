from importlib import import_module

from django.apps import AppConfig

from dashboard.tenancy import admin_menu, navigation
from dashboard.tenancy.admin_menu import Entry
from dashboard.tenancy.navigation import Section


class TenancyConfig(AppConfig):
    name = "dashboard.tenancy"
    verbose_name = "People and access"

    def ready(self) -> None:
        import_module("dashboard.tenancy.sessions")
        navigation.register(
            Section(100, "admin:index", "Admin", "settings", shown_to=lambda actor: actor.is_admin)
        )
        admin_menu.register(
            "People and access",
            Entry(
                10,
                "Principals",
                "admin:tenancy_principal_changelist",
                "user",
                "People and service accounts.",
            ),
            Entry(
                20,
                "Roles",
                "admin:tenancy_role_changelist",
                "flag",
                "What approval rules and policies ask for.",
            ),
            Entry(
                30,
                "Grants",
                "admin:tenancy_grant_changelist",
                "shield",
                "Who may run, view, approve, manage or audit.",
            ),
            Entry(
                40,
                "API keys",
                "admin:tenancy_apikey_changelist",
                "key",
                "Make and revoke keys; see their last use.",
            ),
        )
