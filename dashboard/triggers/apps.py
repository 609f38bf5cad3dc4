from importlib import import_module

from django.apps import AppConfig

from dashboard.tenancy import admin_menu
from dashboard.tenancy.admin_menu import Entry


class TriggersConfig(AppConfig):
    name = "dashboard.triggers"
    verbose_name = "Controls"

    def ready(self) -> None:
        import_module("dashboard.triggers.erasure")
        admin_menu.register(
            "Controls",
            Entry(
                105,
                "Triggers",
                "admin:triggers_trigger_changelist",
                "clock",
                "Start runs on a schedule or from a webhook.",
            ),
        )
