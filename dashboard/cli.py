"""Runs the server's management commands for the `harnessweaver` script."""

import gc
import logging
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import NoReturn

from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, get_commands, load_command_class
from django.core.management.base import handle_default_options

from dashboard.bootstrap import load_project
from dashboard.core.database import outages_as_unavailable
from dashboard.server.logs import as_line, use_json_if_asked
from harnessweaver.cli.main import COULD_NOT_RUN
from harnessweaver.contract.errors import HarnessError

_INTERRUPTED = 130
_OF_NO_USE_HERE = {
    *("--version", "--verbosity", "--traceback"),
    *("--no-color", "--force-color", "--skip-checks"),
}


def run_command(name: str, arguments: Sequence[str]) -> None:
    """A CommandError means that the command couldn't run. One whose check fails exits with 1."""
    try:
        use_json_if_asked()
        _choose_settings(arguments)
        _load_without_collecting()
        with outages_as_unavailable():
            _execute(name, arguments)
    except (CommandError, HarnessError, ImproperlyConfigured) as error:
        _fail(str(error))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _choose_settings(arguments: Sequence[str]) -> None:
    """Every command offers these two options, and leaves it to its caller to apply them."""
    parser = ArgumentParser("harnessweaver", add_help=False, allow_abbrev=False)
    parser.add_argument("--settings")
    parser.add_argument("--pythonpath")
    handle_default_options(parser.parse_known_args(arguments)[0])


def _load_without_collecting() -> None:
    """Pause garbage collection, which finds little here and takes a tenth of a server's start."""
    gc.disable()
    try:
        load_project()
    finally:
        gc.freeze()
        gc.enable()


def _execute(name: str, arguments: Sequence[str]) -> None:
    if name not in get_commands():
        _fail(f"The command {name!r} is not among the apps in DJANGO_SETTINGS_MODULE.")
    command = load_command_class(get_commands()[name], name)
    # Hide Django's standard options, which crowd the help. Its --version is Django's, not ours.
    command.suppressed_base_arguments = _OF_NO_USE_HERE
    # Makes a wrong argument print the usage and exit with 2.
    command._called_from_command_line = True  # type: ignore[attr-defined]
    options = vars(command.create_parser("harnessweaver", name).parse_args(arguments))
    command.execute(*options.pop("args", ()), **options)


def _fail(message: str) -> NoReturn:
    print(as_line(f"Error: {message}", logging.ERROR), file=sys.stderr)
    sys.exit(COULD_NOT_RUN)
