from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from dashboard.core.schema import is_migrated
from dashboard.server.backups import write_backup


class Command(BaseCommand):
    help = "Write a backup that SQLite or PostgreSQL can load. Servers may go on running."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file",
            metavar="FILE",
            nargs="?",
            type=Path,
            help="The default is harnessweaver-DATE-TIME.jsonl.gz.",
        )
        parser.add_argument("--force", action="store_true", help="Replace FILE if it exists.")

    def handle(self, *args: Any, **options: Any) -> None:
        path = options["file"] or Path(f"harnessweaver-{timezone.now():%Y%m%d-%H%M%S}.jsonl.gz")
        if path.exists() and not (options["force"] and path.is_file()):
            raise CommandError(f"{path} exists. Name another file, or replace one with --force.")
        if not is_migrated():
            raise CommandError(
                "This database is empty or from another release. Check HARNESSWEAVER_HOME and "
                "DATABASE_URL, and back up with the release that last migrated it."
            )
        try:
            runs = write_backup(path)
        except OSError as error:
            raise CommandError(f"Can't write {path}: {error.strerror}.") from None
        self.stdout.write(f"Wrote {path}. Runs in it: {runs:,}.")
