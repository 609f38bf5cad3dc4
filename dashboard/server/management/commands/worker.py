import asyncio
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from dashboard.core.database import uses_postgres
from dashboard.server.host import Host, add_host_arguments, load_specs


class Command(BaseCommand):
    help = "Advance runs that are queued in PostgreSQL."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        add_host_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if not uses_postgres():
            raise CommandError(
                "Workers need PostgreSQL: set DATABASE_URL. On SQLite, `harnessweaver serve` "
                "advances the runs itself."
            )
        specs = load_specs(options["specs"], options["env"])
        host = Host(specs, options["concurrency"])
        asyncio.run(self._work(host, ", ".join(spec.name for spec in specs)))

    async def _work(self, host: Host, apps: str) -> None:
        await host.start()
        self.stdout.write(f"Worker {host.name} is advancing runs of {apps}")
        self.stdout.flush()
        await host.until_asked_to_stop()
        await host.stop()
