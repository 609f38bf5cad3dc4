"""Runs the command line in this process, as `harnessweaver ...` would."""

import click
from click.testing import CliRunner

from harnessweaver.cli.main import main


def run_cli(*arguments, input=None, charset="utf-8"):
    """The result has `.exit_code`, `.stdout`, `.stderr` and both together in `.output`."""
    command = click.Command("harnessweaver", callback=lambda: main(list(map(str, arguments))))
    return CliRunner(charset).invoke(command, input=input, catch_exceptions=False)
