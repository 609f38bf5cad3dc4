from importlib import import_module

from django.apps import AppConfig

from dashboard.core import background
from dashboard.tenancy import admin_menu, navigation
from dashboard.tenancy.admin_menu import Entry
from dashboard.tenancy.navigation import Section


class RunsConfig(AppConfig):
    name = "dashboard.runs"

    def ready(self) -> None:
        from dashboard.runs.statistics import keep_statistics

        background.register(keep_statistics)
        import_module("dashboard.runs.erasure")
        navigation.register(
            Section(30, "tasks", "Tasks", "play"),
            Section(40, "runs", "Runs", "runs"),
            Section(60, "escalations", "Escalations", "flag"),
        )
        admin_menu.register(
            "Records",
            Entry(
                220,
                "Runs",
                "admin:runs_run_changelist",
                "runs",
                "Every run's state, without its content.",
            ),
        )
