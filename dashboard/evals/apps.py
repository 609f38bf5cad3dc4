from importlib import import_module

from django.apps import AppConfig

from dashboard.core import background
from dashboard.tenancy import navigation
from dashboard.tenancy.navigation import Section


async def _work_on_trials() -> None:
    # Only `serve` needs the replay's imports, and every command would pay for them.
    from dashboard.evals.job import work_on_trials

    await work_on_trials()


class EvalsConfig(AppConfig):
    name = "dashboard.evals"

    def ready(self) -> None:
        import_module("dashboard.evals.erasure")
        background.register(_work_on_trials)
        navigation.register(Section(70, "evals", "Evals", "evals", starts_group=True))
