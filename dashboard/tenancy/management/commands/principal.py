import secrets
import sys
from argparse import ArgumentTypeError
from getpass import getpass
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction

from dashboard.core.accounts import EMAIL_FIELD, NAME_FIELD, Account, account_named, name_of
from dashboard.core.schema import prepare_database
from dashboard.tenancy.access import Action
from dashboard.tenancy.enrolment import add_account, add_principal, new_account
from dashboard.tenancy.models import Principal
from harnessweaver.support.problems import suggest


class Command(BaseCommand):
    help = "Add people and service accounts."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
            "add",
            help="Add a principal, or add to one that exists.",
            description="Creates the tenant and the roles if they are new. Without any of the "
            "options for people, the principal is a service account.",
        )
        add.add_argument("tenant", metavar="TENANT")
        add.add_argument("id", metavar="ID")
        add.add_argument("--role", action="append", default=[], help="May be repeated.")
        add.add_argument(
            "--allow",
            action="append",
            default=[],
            type=_grant,
            metavar="ACTION",
            help="run, view, approve or manage, on every task; or on some, as in run:refund_*. "
            "Or audit, to read the audit trail. May be repeated.",
        )
        add.add_argument(
            "--attr",
            action="append",
            default=[],
            type=_attribute,
            metavar="KEY=TEXT",
            help="An attribute that policies can read. May be repeated.",
        )
        add.add_argument("--name", default="", help="The name that pages show.")

        person = add.add_argument_group("options for people")
        person.add_argument("--username", help="The account, new or existing. By default, ID.")
        person.add_argument("--email", default="", help="For password resets and single sign-on.")
        person.add_argument("--superuser", action="store_true", help="May enter every tenant.")
        password = person.add_mutually_exclusive_group()
        password.add_argument(
            "--password-stdin", action="store_true", help="Read a password from standard input."
        )
        password.add_argument(
            "--generate-password", action="store_true", help="Make a password and print it."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        prepare_database()
        password = secrets.token_urlsafe(15) if options["generate_password"] else None
        if options["password_stdin"]:
            password = getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
        try:
            with transaction.atomic():
                account = _account(options, password)
                add_principal(
                    options["tenant"],
                    options["id"],
                    roles=options["role"],
                    allow=options["allow"],
                    attrs=dict(options["attr"]),
                    display_name=options["name"],
                    account=account,
                )
        except ValidationError as error:
            raise CommandError(f"Nothing was changed. {' '.join(error.messages)}") from None
        self.stdout.write(f"{options['id']} belongs to {options['tenant']}.")
        if account:
            self.stdout.write(f"Username: {name_of(account)}")
            if options["generate_password"]:
                self.stdout.write(f"Password: {password}")
            elif not account.has_usable_password():
                self.stdout.write("It has no password. --generate-password gives it one.")


def _account(options: dict[str, Any], password: str | None) -> Account | None:
    if password is None and not any(options[key] for key in ("username", "email", "superuser")):
        return None
    own = Principal.objects.filter(tenant__slug=options["tenant"], name=options["id"])
    username = options["username"] or _default_name(options, own.first())
    same_name = account_named(username)
    if not options["username"] and same_name and not own.filter(user=same_name).exists():
        # Two tenants may each have an ann, and one must not be handed the other's account.
        raise ValidationError(
            f"There is an account named {username} already. If this is the same person, add "
            f"--username {username}. If not, choose another with --username."
        )
    if password is not None:
        validate_password(password, new_account(username, options["email"]))
    return add_account(
        username, password=password, email=options["email"], superuser=options["superuser"]
    )


def _default_name(options: dict[str, Any], principal: Principal | None) -> str:
    if NAME_FIELD != EMAIL_FIELD:
        return str(options["id"])
    linked = name_of(principal.user) if principal and principal.user else ""
    if name := options["email"] or linked or ("@" in options["id"] and options["id"]):
        return str(name)
    raise ValidationError("People sign in with their address here. Give it with --email.")


def _grant(text: str) -> str:
    action = text.partition(":")[0]
    if action not in list(Action):
        raise ArgumentTypeError(f"unknown action {action!r}.{suggest(action, map(str, Action))}")
    return text


def _attribute(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ArgumentTypeError("write it as KEY=TEXT, such as region=EU.")
    return key, value
