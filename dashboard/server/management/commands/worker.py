import asyncio
import socket
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from dashboard.core.database import uses_postgres
from dashboard.server.host import Host, add_host_arguments, announce, listen_for_metrics, load_specs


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
        metrics = listen_for_metrics(options)
        host = Host(specs, options["concurrency"], metrics)
        asyncio.run(self._work(host, ", ".join(spec.name for spec in specs), metrics))

    async def _work(self, host: Host, apps: str, metrics: socket.socket | None) -> None:
        await host.start()
        announce(self.stdout, [f"Worker {host.name} is advancing runs of {apps}"], metrics)
        await host.until_asked_to_stop()
        await host.stop()
