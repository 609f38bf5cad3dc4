"""Options and output that commands share."""

import json
from pathlib import Path

import click

from harnessweaver.support.jsonsafe import to_json

DEFAULT_SPEC = Path("harness.yaml")

_PATH = click.Path(path_type=Path)

# Both give the parameter `spec_path`. The option is for commands whose argument is something else.
spec_argument = click.argument("spec_path", metavar="[SPEC]", type=_PATH, default=DEFAULT_SPEC)
spec_option = click.option(
    "-s",
    "--spec",
    "spec_path",
    type=_PATH,
    default=DEFAULT_SPEC,
    show_default=True,
    help="The app's spec, or its folder.",
)
env_option = click.option(
    "-e",
    "--env",
    metavar="ENV",
    help="Apply the overlay harness.ENV.yaml. The default is HARNESSWEAVER_ENV.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")


def echo_json(report: object) -> None:
    click.echo(json.dumps(to_json(report), indent=2))
