"""`harnessweaver init`: start a new app from a template."""

import shlex
import shutil
from pathlib import Path

import click

from harnessweaver import starters
from harnessweaver.contract.errors import SpecError
from harnessweaver.plugins.registry import Registry
from harnessweaver.support.problems import suggest

_IGNORED = ".harnessweaver/\n__pycache__/\n"
_LISTING = "\b\nTemplates:\n" + "\n".join(
    f"  {name:<11} {summary}" for name, summary in starters.STARTERS.items()
)


@click.command("init", epilog=_LISTING)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=Path())
@click.option(
    "-t",
    "--template",
    default="agent",
    show_default=True,
    help="One of those below, or a plugin's NAMESPACE.NAME.",
)
def command(folder: Path, template: str) -> None:
    """Write a new app into FOLDER, or into the current one. It runs offline as it is."""
    source = _folder_of(template)
    files = [
        file.relative_to(source)
        for file in sorted(source.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    ]
    # An existing README is kept. Any other file that exists stops the command, which would
    # otherwise leave half of one app and half of another.
    files = [file for file in files if file != Path("README.md") or not (folder / file).exists()]
    if taken := next((folder / file for file in files if (folder / file).exists()), None):
        raise click.UsageError(f"{taken} already exists. Name an empty folder.")
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, folder / file)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(_IGNORED, "utf-8")
    click.echo(f"Wrote the {template} template to {folder.resolve()}. Next:")
    if folder != Path():
        click.echo(f"  cd {shlex.quote(str(folder))}")
    click.echo("  harnessweaver spec validate\n  harnessweaver serve")


def _folder_of(template: str) -> Path:
    if "." in template:
        return Registry().template(template)
    if template not in starters.STARTERS:
        raise SpecError(f"There is no template {template!r}.{suggest(template, starters.STARTERS)}")
    return starters.FOLDER / template
