from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from dashboard.core.schema import migrate
from dashboard.server.backups import restore_backup


class Command(BaseCommand):
    help = "Load a backup into an empty database, and hold its unfinished runs for review."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument(
            "--no-hold",
            action="store_true",
            help="Let unfinished runs go on. Only if nothing has run since the backup was written.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        path = options["file"]
        if not path.is_file():
            raise CommandError(f"There is no file {path}.")
        migrate()
        held = restore_backup(path, hold=not options["no_hold"])
        self.stdout.write(f"Restored {path}.")
        if held:
            self.stdout.write(
                f"Unfinished runs held for review: {held:,}. Each may have gone on after the "
                "backup was written. Check what it paid, then release or cancel it on its page."
            )
