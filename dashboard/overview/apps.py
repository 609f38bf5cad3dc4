from django.apps import AppConfig


class OverviewConfig(AppConfig):
    name = "dashboard.overview"

    def ready(self) -> None:
        from dashboard.jobs.background import register
        from dashboard.overview.tallying import keep_tallies

        register(keep_tallies)
