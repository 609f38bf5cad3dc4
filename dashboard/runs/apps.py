from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "dashboard.runs"

    def ready(self) -> None:
        from dashboard.jobs.background import register
        from dashboard.runs.statistics import keep_statistics

        register(keep_statistics)
