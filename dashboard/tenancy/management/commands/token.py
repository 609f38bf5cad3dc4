from argparse import ArgumentTypeError
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from dashboard.audit.trail import COMMAND_LINE
from dashboard.core.schema import prepare_database
from dashboard.tenancy.keys import issue_key
from dashboard.tenancy.models import ApiKey, Principal
from harnessweaver.contract.base import parse_duration


class Command(BaseCommand):
    help = "Create API keys."

    def add_arguments(self, parser: CommandParser) -> None:
        create = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
            "create", help="Print a new key, which is never shown again."
        )
        create.add_argument("tenant", metavar="TENANT")
        create.add_argument("id", metavar="ID")
        create.add_argument("--label", default="", help="Where the key is used.")
        create.add_argument("--expires-in", type=_duration, metavar="DURATION", help="Such as 90d.")

    def handle(self, *args: Any, **options: Any) -> None:
        prepare_database()
        tenant, name, lifetime = options["tenant"], options["id"], options["expires_in"]
        principal = Principal.objects.filter(tenant__slug=tenant, name=name).first()
        if principal is None:
            raise CommandError(
                f"The tenant {tenant} has no principal {name}. "
                f"Add one with `harnessweaver principal add {tenant} {name}`."
            )
        if not principal.is_active:
            raise CommandError(f"{name} is disabled. Enable the principal in the admin first.")
        key = ApiKey(principal=principal, label=options["label"])
        if lifetime is not None:
            key.expires_at = timezone.now() + lifetime
        try:
            key.full_clean(exclude=["prefix", "digest"])
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        self.stdout.write(issue_key(key, by=COMMAND_LINE))


def _duration(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
