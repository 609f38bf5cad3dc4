import sys
from argparse import ArgumentTypeError
from itertools import chain
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from dashboard.audit.exports import CONTENT_TYPES, export_lines, read_export
from dashboard.audit.models import Entry
from dashboard.audit.reading import links_of
from dashboard.audit.verification import Head, Verdict, stored_tenants, verify, verify_stored
from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.support.problems import suggest


class Command(BaseCommand):
    help = "Verify or export the audit trail."

    def add_arguments(self, parser: CommandParser) -> None:
        commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
        check = commands.add_parser(
            "verify", help="Check the chains and print their heads. Exits with 1 if one is broken."
        )
        check.add_argument(
            "export", nargs="?", type=Path, metavar="EXPORT", help="Instead of the database."
        )
        check.add_argument("--tenant", help="Only this tenant's chain in the database.")
        check.add_argument(
            "--head",
            action="append",
            default=[],
            type=_head,
            help="A head printed earlier, which the chain must still hold. May be repeated.",
        )
        export = commands.add_parser("export", help="Print a tenant's whole chain.")
        export.add_argument("tenant", metavar="TENANT", help="'*' is the installation's own chain.")
        export.add_argument("--format", choices=list(CONTENT_TYPES), default="jsonl")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["command"] == "export":
            entries = Entry.objects.filter(tenant=_known(options["tenant"]))
            for line in export_lines(links_of(entries), options["format"]):
                self.stdout.write(line, ending="")
            return
        if options["export"]:
            verdicts = [_verify_export(options["export"], options["head"])]
        else:
            verdicts = _verify_database(options["tenant"], options["head"])
        self.stdout.write("\n".join(map(str, verdicts)) or "Nothing has been recorded yet.")
        if any(verdict.problem for verdict in verdicts):
            sys.exit(CHECK_FAILED)


def _verify_database(tenant: str | None, heads: list[Head]) -> list[Verdict]:
    # A tenant that a given head names is checked too, so that a deleted chain is noticed.
    tenants = {head.tenant for head in heads} | ({_known(tenant)} if tenant else stored_tenants())
    return [verify_stored(name, heads) for name in sorted(tenants)]


def _verify_export(path: Path, heads: list[Head]) -> Verdict:
    links = read_export(path)
    try:
        first = next(links, None)
    except OSError as error:
        raise CommandError(f"{path} can't be read: {error.strerror}.") from None
    except ValidationFailed as error:
        raise CommandError(error.message) from None
    if first is None:
        raise CommandError(f"{path} is empty.")
    if foreign := [head.tenant for head in heads if head.tenant != first.tenant]:
        raise CommandError(f"{path} is the chain of {first.tenant}; the head is {foreign[0]}'s.")
    try:
        return verify(first.tenant, chain([first], links), heads)
    except ValidationFailed as error:
        problem = f"Line {error.details['line']} is not an entry."
        return Verdict(Head(first.tenant, first.seq, first.hash), problem)


def _known(tenant: str) -> str:
    if tenant not in (known := stored_tenants()):
        raise CommandError(f"Nothing is recorded for {tenant!r}.{suggest(tenant, known)}")
    return tenant


def _head(text: str) -> Head:
    try:
        return Head.parse(text)
    except ValueError:
        raise ArgumentTypeError("write it as verify prints it: TENANT:NUMBER:HASH.") from None
