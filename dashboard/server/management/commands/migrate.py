from typing import Any

from django.core.management.commands import migrate

from dashboard.core.schema import turn_to_migrate


class Command(migrate.Command):
    help = "Create or upgrade the database. Several processes may run this at once."

    def handle(self, *args: Any, **options: Any) -> None:
        with turn_to_migrate(options["database"]):
            super().handle(*args, **options)
