"""Finding and importing one plugin, installed or local."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from harnessweaver.contract.base import CONTRACT_VERSION
from harnessweaver.contract.errors import IncompatibleContract, PluginConflict, SpecError
from harnessweaver.plugins.decorators import Definition, definition_of
from harnessweaver.plugins.names import BUILTIN_NAMESPACE, RESERVED_NAMESPACES
from harnessweaver.plugins.plugin import Plugin
from harnessweaver.plugins.versions import satisfies
from harnessweaver.support.appmodules import import_app_module
from harnessweaver.support.problems import suggest

ENTRY_POINT_GROUP = "harnessweaver.plugins"

_BUILTIN_MODULE = "harnessweaver.providers.builtin"


@dataclass(frozen=True)
class LoadedPlugin:
    plugin: Plugin
    # The module or distribution that it came from.
    source: str
    # Where the paths of its profiles and templates may start, likeliest first.
    folders: tuple[Path, ...]
    # By kind (a port's name, middleware, runner or adapter) and qualified name.
    definitions: Mapping[tuple[str, str], Definition]

    def profile(self, name: str) -> Path:
        return self._resource("profile", self.plugin.profiles, name)

    def template(self, name: str) -> Path:
        return self._resource("template", self.plugin.templates, name)

    def qualified(self, paths: Mapping[str, str]) -> dict[str, str]:
        """Its profiles or templates, under their full names."""
        prefix = f"{self.plugin.namespace}."
        return {prefix + name.removeprefix(prefix): path for name, path in paths.items()}

    def _resource(self, what: str, offered: Mapping[str, str], name: str) -> Path:
        paths = self.qualified(offered)
        if name not in paths:
            raise SpecError(f"There is no {what} {name!r}.{suggest(name, paths)}")
        for folder in self.folders:
            if (folder / paths[name]).exists():
                return folder / paths[name]
        raise SpecError(
            f"The {what} {name!r} should be at {self.folders[0] / paths[name]}, but is missing. "
            "Check that the plugin's package includes its data files."
        )


def installed() -> dict[str, list[EntryPoint]]:
    """The entry points of each installed namespace. Nothing is imported."""
    found: defaultdict[str, dict[str, EntryPoint]] = defaultdict(dict)
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        found[entry.name].setdefault(entry.value, entry)
    return {namespace: list(entries.values()) for namespace, entries in found.items()}


def load_builtin() -> LoadedPlugin:
    module = import_module(_BUILTIN_MODULE)
    return _index(module.plugin, "built in", _folders_of(module))


def load_installed(namespace: str, entries: list[EntryPoint]) -> LoadedPlugin:
    if namespace == BUILTIN_NAMESPACE:
        return load_builtin()
    if len(entries) > 1:
        owners = " and ".join(sorted(map(describe_entry, entries)))
        raise PluginConflict(f"{owners} both claim the namespace {namespace!r}. Uninstall one.")
    entry, source = entries[0], describe_entry(entries[0])
    try:
        found = entry.load()
    except (Exception, SystemExit) as error:
        raise SpecError(
            f"The plugin {namespace!r} ({source}) can't be imported: "
            f"{type(error).__name__}: {error}"
        ) from error
    plugin = getattr(found, "plugin", None) if isinstance(found, ModuleType) else found
    if isinstance(plugin, Plugin) and plugin.namespace != namespace:
        raise PluginConflict(
            f"The entry point {namespace!r} of {source} gives a plugin whose namespace is "
            f"{plugin.namespace!r}. The two must be equal."
        )
    return _adopt(plugin, source, _folders_of(sys.modules[entry.module]))


def load_local(reference: str, base_dir: Path) -> LoadedPlugin:
    """`reference` is a module with a `plugin` attribute, or `module:attribute`."""
    name, _, attribute = reference.partition(":")
    module = import_app_module(name.removesuffix(".py").replace("/", ".").strip("."), base_dir)
    return _adopt(getattr(module, attribute or "plugin", None), reference, _folders_of(module))


def load_given(plugin: Plugin, base_dir: Path) -> LoadedPlugin:
    """A plugin that the program holds. Its files are beside the module that declares it."""
    needs_files = plugin.profiles or plugin.templates
    modules = [*sys.modules.values()] if needs_files else []
    homes = [each for each in modules if getattr(each, "__dict__", {}).get("plugin") is plugin]
    folders = [folder for module in homes for folder in _folders_of(module)]
    return _adopt(plugin, "the program", (*folders, base_dir))


def _adopt(plugin: object, source: str, folders: tuple[Path, ...]) -> LoadedPlugin:
    """Check a plugin that isn't the built-in one."""
    if not isinstance(plugin, Plugin):
        raise SpecError(
            f"{source} is not a plugin. Its module needs `plugin = harnessweaver.Plugin(...)`."
        )
    if plugin.namespace in RESERVED_NAMESPACES:
        raise PluginConflict(
            f"The namespace {plugin.namespace!r} of {source} is reserved for the built-in "
            "plugin. Choose another."
        )
    check_contract(f"The plugin {plugin.namespace!r}", plugin.contract)
    return _index(plugin, source, folders)


def check_contract(who: str, contract: str) -> None:
    if not satisfies(CONTRACT_VERSION, contract):
        raise IncompatibleContract(
            f"{who} needs contract {contract}, and this HarnessWeaver has {CONTRACT_VERSION}. "
            "Install versions that match."
        )


def describe_entry(entry: EntryPoint) -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value


def _index(plugin: Plugin, source: str, folders: tuple[Path, ...]) -> LoadedPlugin:
    try:
        contributions = plugin.contributions()
    except (TypeError, ValueError) as error:
        raise SpecError(f"The plugin {plugin.namespace!r} is not valid: {error}") from error
    definitions: dict[tuple[str, str], Definition] = {}
    for each in contributions:
        key = (each.port or each.kind, each.name)
        if key in definitions:
            raise PluginConflict(
                f"The plugin {plugin.namespace!r} has two of {key[0]} {each.name!r}. Rename one."
            )
        if definition := definition_of(each.item):
            definitions[key] = replace(definition, name=each.name)
    return LoadedPlugin(plugin, source, folders, definitions)


def _folders_of(module: ModuleType) -> tuple[Path, ...]:
    """The module's folder, then those of the packages around it."""
    file = Path(getattr(module, "__file__", None) or "__init__.py").resolve()
    depth = len((module.__package__ or module.__name__).split("."))
    return tuple(file.parents)[: max(depth, 1)]
