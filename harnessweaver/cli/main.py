"""Finds and runs a command, and turns our errors into a sentence and an exit code."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import entry_points

import click

from harnessweaver.contract.errors import HarnessError

CHECK_FAILED = 1
COULD_NOT_RUN = 2
_NOT_ON_WINDOWS = "Error: HarnessWeaver doesn't run on Windows, so use WSL 2 or a Linux container."

# Each is the `command` of the module of the same name, imported only when it is asked for.
RUNTIME_COMMANDS = {
    "doctor": "Check this installation and an app's set-up.",
    "eval": "Run eval suites, and report on online samples.",
    "hooks": "List the controls on each hook point.",
    "init": "Start a new app from a template.",
    "plugin": "List installed plugins, or start a new one.",
    "policy": "Test a policy against cases.",
    "replay": "Run recorded runs again under the current spec.",
    "route": "Tune a router's threshold.",
    "run": "Run one task.",
    "spec": "Validate, explain or compare specs.",
    "test": "Run an app's tests with pytest, offline.",
    "tools": "Import or pin tool manifests.",
}
SERVER_COMMANDS = {
    "audit": "Verify or export the audit trail.",
    "backup": "Write a backup of the database.",
    "demo": "Serve the refund desk demo.",
    "migrate": "Create or upgrade the database.",
    "principal": "Add people and service accounts.",
    "prune": "Delete finished runs that are past their tenant's retention.",
    "restore": "Load a backup, and hold its unfinished runs for review.",
    "runs": "Check the unfinished runs before a deploy.",
    "serve": "Serve the dashboard and the API for one or more apps.",
    "token": "Create API keys.",
    "worker": "Advance runs that are queued in PostgreSQL.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*RUNTIME_COMMANDS, *SERVER_COMMANDS])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in SERVER_COMMANDS:
            return _server_command(cmd_name)
        if cmd_name not in RUNTIME_COMMANDS:
            return None
        command: click.Command = import_module(f"harnessweaver.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in (("Apps", RUNTIME_COMMANDS), ("Server", SERVER_COMMANDS)):
            with formatter.section(title):
                formatter.write_dl(list(commands.items()))


def _server_command(name: str) -> click.Command:
    @click.command(name, add_help_option=False, context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
    def command(arguments: tuple[str, ...]) -> None:
        entry_points(group="harnessweaver.commands")["server"].load()(name, arguments)

    return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="harnessweaver")
def cli() -> None:
    """Run AI agents behind guards, policy, budgets and durable approvals.

    Exit codes: 0, 1 (a check failed) and 2 (the command couldn't run).
    """


def main(arguments: Sequence[str] | None = None) -> None:
    if sys.platform == "win32":
        click.echo(_NOT_ON_WINDOWS, err=True)
        sys.exit(COULD_NOT_RUN)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output is often in a code page, and a run's answer can hold any character.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli.main(arguments, prog_name="harnessweaver")
    except (HarnessError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(COULD_NOT_RUN)
