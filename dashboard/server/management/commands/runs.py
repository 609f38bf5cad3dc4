import asyncio
import logging
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db.models import Count

from dashboard.core.schema import is_migrated
from dashboard.runs.models import Run
from dashboard.server.host import add_spec_arguments, load_specs
from dashboard.store.store import DjangoStore
from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.contract.enums import RunStatus
from harnessweaver.engine import Runtime
from harnessweaver.evals.forecast import Forecaster
from harnessweaver.spec import EffectiveSpec

_WORDS = {
    "goes_on": "would go on",
    "diverges": "would diverge",
    "stops": "would stop",
    "unclear": "can't be foreseen",
}


class Command(BaseCommand):
    help = "Check the unfinished runs before a deploy."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        about = (
            "Rehearse every unfinished run under this code, calling no model or tool and changing "
            "nothing. Exits with 1 if any would diverge or stop."
        )
        commands = parser.add_subparsers(required=True, metavar="COMMAND")
        add_spec_arguments(commands.add_parser("check", help=about, description=about))

    def handle(self, *args: Any, **options: Any) -> None:
        if not is_migrated():
            raise CommandError(
                "This database is empty or from another release. Check HARNESSWEAVER_HOME and "
                "DATABASE_URL, or run `harnessweaver migrate`."
            )
        specs = load_specs(options["specs"], options["env"])
        # Code that stumbles over a made-up result is no news.
        logging.getLogger("harnessweaver").setLevel(logging.ERROR)
        statuses = [status for status in RunStatus if not status.is_terminal]
        unfinished = Run.objects.filter(status__in=statuses, resumable=True, cancel_requested=False)
        outcomes: Counter[str] = Counter()
        for spec in specs:
            of_app = unfinished.filter(app=spec.name).order_by("created_at")
            runs = list(of_app.values_list("run_id", "tenant", "task"))
            outcomes += asyncio.run(self._check(spec, runs))
        total = outcomes.total()
        counts = ", ".join(f"{outcomes[key]:,} {_WORDS[key]}" for key in _WORDS if outcomes[key])
        checked = f"Checked {total:,} unfinished run{'' if total == 1 else 's'}"
        self.stdout.write(f"{checked}: {counts}." if total else "No unfinished runs to check.")
        others = unfinished.exclude(app__in=[spec.name for spec in specs]).order_by("app")
        for app, count in others.values_list("app").annotate(Count("pk")):
            self.stdout.write(f"Not checked: {count:,} of the app {app}, whose spec wasn't given.")
        if outcomes["diverges"] or outcomes["stops"]:
            sys.exit(CHECK_FAILED)

    async def _check(
        self, spec: EffectiveSpec, runs: Sequence[tuple[str, str, str]]
    ) -> Counter[str]:
        runtime, outcomes = Runtime(spec, store=DjangoStore()), Counter[str]()
        forecaster = Forecaster(runtime)
        try:
            for run_id, tenant, task in runs:
                if (forecast := await forecaster.forecast(run_id)) is None:
                    continue
                outcomes[forecast.outcome] += 1
                if forecast.outcome != "goes_on":
                    about = f"{run_id} (task {task}, tenant {tenant})"
                    self.stdout.write(f"{about} {_WORDS[forecast.outcome]}. {forecast.why}")
        finally:
            await runtime.aclose()
        return outcomes
