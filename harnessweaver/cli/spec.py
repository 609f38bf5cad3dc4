"""`harnessweaver spec`: validate, explain and compare specs."""

import json
import sys
from pathlib import Path

import click

from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.cli.options import (
    DEFAULT_SPEC,
    echo_json,
    env_option,
    json_option,
    spec_argument,
)
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.spec import load_spec
from harnessweaver.spec.comparing import compare
from harnessweaver.spec.jsonschemas import KINDS, json_schema
from harnessweaver.support.problems import problems_in

_EXISTING = click.Path(exists=True, path_type=Path)
_profile_dirs = click.option(
    "--profile-dir",
    "profile_dirs",
    multiple=True,
    type=_EXISTING,
    help="A further folder of org profiles.",
)


@click.group("spec")
def command() -> None:
    """Validate, explain or compare specs."""


@command.command()
@click.argument("paths", metavar="[SPEC]...", nargs=-1, type=click.Path(path_type=Path))
@env_option
@_profile_dirs
@json_option
def validate(
    paths: tuple[Path, ...], env: str | None, profile_dirs: tuple[Path, ...], as_json: bool
) -> None:
    """Load each spec, and report its mistakes by file and line."""
    reports = [_validate(path, env, profile_dirs) for path in paths or (DEFAULT_SPEC,)]
    if as_json:
        echo_json(reports[0] if len(reports) == 1 else reports)
    for report in () if as_json else reports:
        for problem in report["errors"]:
            click.echo(problem, err=True)
        for problem in report["warnings"]:
            click.echo(f"Warning: {problem}", err=True)
        verdict = f"valid, at level {report['level']}" if report["valid"] else "not valid"
        click.echo(f"{report['spec']} is {verdict}.")
    if not all(report["valid"] for report in reports):
        sys.exit(CHECK_FAILED)


def _validate(path: Path, env: str | None, profile_dirs: tuple[Path, ...]) -> JsonObject:
    report = {"spec": path, "valid": False, "errors": [], "warnings": []}
    try:
        spec = load_spec(path, env=env, profile_dirs=profile_dirs)
    except SpecError as error:
        if not (path / DEFAULT_SPEC if path.is_dir() else path).exists():
            raise
        return report | {"type": type(error).__name__, "errors": problems_in(error)}
    found = {"name": spec.name, "level": spec.level.level, "digest": spec.digest}
    return report | {"valid": True, "warnings": spec.warnings, **found}


@command.command()
@spec_argument
@env_option
@_profile_dirs
@json_option
def explain(
    spec_path: Path, env: str | None, profile_dirs: tuple[Path, ...], as_json: bool
) -> None:
    """Show every effective value, with its file, line and locks."""
    spec = load_spec(spec_path, env=env, profile_dirs=profile_dirs)
    if not as_json:
        click.echo(spec.explain())
        return
    echo_json(
        {
            "name": spec.name,
            "digest": spec.digest,
            "level": spec.level.level,
            "missing": spec.level.missing,
            "layers": [{"file": x.document.name, "layer": x.kind} for x in spec.assembly.layers],
            "settings": spec.settings(),
        }
    )


@command.command()
@click.argument("paths", metavar="[BEFORE [AFTER]]", nargs=-1, type=click.Path(path_type=Path))
@click.option("-e", "--env", "envs", metavar="ENV", multiple=True, help="Twice for one a side.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if there are differences.")
@_profile_dirs
@json_option
def diff(
    paths: tuple[Path, ...],
    envs: tuple[str, ...],
    exit_code: bool,
    profile_dirs: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Compare two specs, or one spec with and without an overlay."""
    if len(paths) > 2 or len(envs) > 2 or (len(paths) < 2 and not envs):
        raise click.UsageError("Give two specs, or one spec with -e ENV.")
    sides = paths or (DEFAULT_SPEC,)
    overlays = ("", *envs) if len(sides) == len(envs) == 1 else envs or (None,)
    before, after = (
        load_spec(sides[side], env=overlays[side], profile_dirs=profile_dirs) for side in (0, -1)
    )
    differences = compare(before, after)
    if as_json:
        echo_json({"differences": differences})
    elif not differences:
        click.echo("No differences.")
    for each in () if as_json else differences:
        where = f"  # {each.origin}" if each.origin else ""
        click.echo(f"{each.path}: {_shown(each.before)} -> {_shown(each.after)}{where}")
    if differences and exit_code:
        sys.exit(CHECK_FAILED)


def _shown(value: Json) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


@command.command()
@click.argument("kind", type=click.Choice(KINDS), default=KINDS[0])
def schema(kind: str) -> None:
    """Print the JSON Schema of a spec, a profile or a tool manifest, for an editor."""
    echo_json(json_schema(kind))
