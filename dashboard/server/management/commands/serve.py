from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from dashboard.core.database import uses_postgres
from dashboard.runs.tasks import serves_gateway
from dashboard.server.host import add_host_arguments, announce, listen_for_metrics, load_specs
from dashboard.server.web import DEFAULT_HOST, DEFAULT_PORT, serve


class Command(BaseCommand):
    help = "Serve the dashboard and the API for one or more apps."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        add_host_arguments(parser)
        parser.add_argument("--host", default=DEFAULT_HOST, help="The default is %(default)s.")
        parser.add_argument(
            "--port",
            type=int,
            default=DEFAULT_PORT,
            help="The default is %(default)s; 0 takes any free one.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        specs = load_specs(options["specs"], options["env"])
        metrics = listen_for_metrics(options)

        def on_ready(address: str) -> None:
            lines = [f"Serving {', '.join(spec.name for spec in specs)} at {address}"]
            if uses_postgres():
                runs = "runs other than gateway calls" if serves_gateway() else "runs"
                lines.append(f"On PostgreSQL, {runs} wait for `harnessweaver worker`.")
            announce(self.stdout, lines, metrics)

        serve(
            specs,
            host=options["host"],
            port=options["port"],
            concurrency=options["concurrency"],
            metrics=metrics,
            on_ready=on_ready,
        )
