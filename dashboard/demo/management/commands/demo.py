import asyncio
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from dashboard.core.database import uses_postgres
from dashboard.demo import company
from dashboard.demo.desks import load_desks
from dashboard.demo.history import seed_history
from dashboard.server.web import DEFAULT_PORT, serve


class Command(BaseCommand):
    help = "Serve the refund desk demo on this machine's loopback address."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=DEFAULT_PORT)
        parser.add_argument(
            "-e",
            "--env",
            choices=["openai", "anthropic"],
            help="Use a real model, with the key from OPENAI_API_KEY or ANTHROPIC_API_KEY.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if uses_postgres():
            raise CommandError("The demo runs on SQLite: unset DATABASE_URL.")
        settings.ROOT_URLCONF = "dashboard.demo.urls"
        env = options["env"] or ""
        serve(
            load_desks(env),
            port=options["port"],
            prepare=self._seed,
            on_ready=lambda address: self._announce(address, env),
        )

    def _seed(self) -> None:
        if company.create_company():
            self._say("Running a week of tasks, so that no page is empty...")
            asyncio.run(seed_history())

    def _announce(self, address: str, env: str) -> None:
        passwords = company.passwords()
        accounts = [
            f"  {each.name:<10}{passwords[each.name]:<19}{each.purpose}"
            for each in company.ACCOUNTS
        ]
        model = f"{env}'s API" if env else "a stand-in (--env openai or anthropic uses a real one)"
        self._say(
            f"\nThe refund desk is at {address}\n",
            f"  {'Username':<10}Password",
            *accounts,
            '\nSign in as finance, open Tasks, and ask to "Refund $250 for order A1042".',
            "Chat has a conversation to read and go on with.",
            "To try a stricter policy on the past week, sign in as admin and open Admin, Profiles.",
            "To govern an agent of your own, sign in as admin and open Connect an agent.",
            f"The model is {model}.",
            f"The data is kept in {settings.HARNESSWEAVER_HOME}. Ctrl-C stops the server.",
        )

    def _say(self, *lines: str) -> None:
        self.stdout.write("\n".join(lines))
        self.stdout.flush()
