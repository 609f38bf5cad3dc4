from importlib import import_module

from django.apps import AppConfig


class TenancyConfig(AppConfig):
    name = "dashboard.tenancy"
    verbose_name = "People and access"

    def ready(self) -> None:
        import_module("dashboard.tenancy.sessions")
