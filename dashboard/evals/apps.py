from importlib import import_module

from django.apps import AppConfig

from dashboard.jobs import background


async def _work_on_trials() -> None:
    # Only `serve` needs the replay's imports, and every command would pay for them.
    from dashboard.evals.job import work_on_trials

    await work_on_trials()


class EvalsConfig(AppConfig):
    name = "dashboard.evals"

    def ready(self) -> None:
        import_module("dashboard.evals.erasure")
        background.register(_work_on_trials)
