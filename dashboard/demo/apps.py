from django.apps import AppConfig

from dashboard.tenancy import navigation
from dashboard.tenancy.navigation import Section


class DemoConfig(AppConfig):
    name = "dashboard.demo"

    def ready(self) -> None:
        # The link appears only under `harnessweaver demo`, whose URLs have this page.
        navigation.register(Section(50, "ledger", "Ledger", "coin"))
