"""`harnessweaver test`: an app's own tests, with every call to the outside refused."""

import os
import subprocess
import sys
from importlib.util import find_spec

import click

from harnessweaver.contract.errors import SpecError


@click.command("test", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="[PATH] [PYTEST OPTIONS]", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def command(ctx: click.Context, arguments: tuple[str, ...]) -> None:
    """Run pytest under HARNESSWEAVER_TEST_MODE=1, and exit with its code."""
    if find_spec("pytest") is None:
        raise SpecError("pytest is not installed. Run: pip install pytest pytest-asyncio")
    environment = {**os.environ, "HARNESSWEAVER_TEST_MODE": "1"}
    ctx.exit(subprocess.call([sys.executable, "-m", "pytest", *arguments], env=environment))
