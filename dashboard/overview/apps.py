from django.apps import AppConfig

from dashboard.core import background
from dashboard.tenancy import navigation
from dashboard.tenancy.navigation import Section


class OverviewConfig(AppConfig):
    name = "dashboard.overview"

    def ready(self) -> None:
        from dashboard.overview.tallying import keep_tallies

        background.register(keep_tallies)
        navigation.register(
            Section(10, "home", "Overview", "overview"),
            Section(80, "catalogue", "Catalogue", "book"),
        )
