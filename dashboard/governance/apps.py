from importlib import import_module

from django.apps import AppConfig


class GovernanceConfig(AppConfig):
    name = "dashboard.governance"
    verbose_name = "Controls"

    def ready(self) -> None:
        import_module("dashboard.governance.spend")
