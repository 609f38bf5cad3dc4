"""`harnessweaver plugin`: list installed plugins, or start a new one."""

from importlib.metadata import EntryPoint
from pathlib import Path
from string import Template

import click

from harnessweaver.cli.options import echo_json, env_option, json_option
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.plugins import discovery
from harnessweaver.plugins.discovery import LoadedPlugin
from harnessweaver.plugins.names import RESERVED_NAMESPACES, check_namespace
from harnessweaver.spec import load_spec

_SCAFFOLD = Path(__file__).parent / "plugin_scaffold"


@click.group("plugin")
def command() -> None:
    """List installed plugins, or start a new one."""


@command.command("list")
@click.argument("spec_path", metavar="[SPEC]", required=False, type=click.Path(path_type=Path))
@env_option
@json_option
def list_plugins(spec_path: Path | None, env: str | None, as_json: bool) -> None:
    """Import each installed plugin and show what it offers. With SPEC, its local ones too."""
    reports = installed_reports()
    if spec_path is not None:
        known = {report["namespace"] for report in reports}
        loaded = load_spec(spec_path, env=env).registry.loaded
        reports += [_report(each) for each in loaded if each.plugin.namespace not in known]
    if as_json:
        echo_json(reports)
        return
    for report in reports:
        if report["error"]:
            click.echo(f"{report['namespace']} is broken: {report['error']}")
            continue
        click.echo(f"{report['namespace']} {report['version']} ({report['source']})")
        for kind, names in report["offers"].items():
            click.echo(f"  {kind}: {', '.join(names)}")


def installed_reports() -> list[JsonObject]:
    return [_try_loading(*each) for each in sorted(discovery.installed().items())]


def _try_loading(namespace: str, entries: list[EntryPoint]) -> JsonObject:
    try:
        return _report(discovery.load_installed(namespace, entries))
    except SpecError as error:
        return {"namespace": namespace, "error": error.message}


def _report(loaded: LoadedPlugin) -> JsonObject:
    plugin = loaded.plugin
    offers: dict[str, list[str]] = {}
    for kind, name in sorted(loaded.definitions):
        offers.setdefault(kind, []).append(name)
    for kind, paths in (("profile", plugin.profiles), ("template", plugin.templates)):
        if paths:
            offers[kind] = sorted(loaded.qualified(paths))
    return {
        "namespace": plugin.namespace,
        "version": plugin.version,
        "contract": plugin.contract,
        "description": plugin.description,
        "source": loaded.source,
        "offers": offers,
        "error": None,
    }


@command.command()
@click.argument("name", type=click.Path(path_type=Path))
@click.argument("folder", required=False, type=click.Path(path_type=Path))
def new(name: Path, folder: Path | None) -> None:
    """Write an installable plugin with the namespace NAME, into FOLDER or ./NAME."""
    namespace, folder = name.name.replace("-", "_"), folder or name
    try:
        check_namespace(namespace)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="NAME") from None
    if namespace in RESERVED_NAMESPACES or namespace in discovery.installed():
        raise click.BadParameter(f"The namespace {namespace!r} is taken.", param_hint="NAME")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise click.UsageError(f"{folder} already exists. Choose another name or folder.")
    words = {"namespace": namespace, "package": f"harnessweaver_{namespace}"}
    for source in sorted(_SCAFFOLD.rglob("*.template")):
        relative = source.relative_to(_SCAFFOLD).with_suffix("")
        target = folder.joinpath(*(words.get(part, part) for part in relative.parts))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(Template(source.read_text("utf-8")).substitute(words), "utf-8")
    click.echo(f"Wrote the plugin {namespace} to {folder}. Next, in that folder:")
    click.echo("  pip install -e '.[test]'")
    click.echo(f"  pytest --harnessweaver-conformance={namespace}")
