"""The plugins of one app. An installed plugin is imported when one of its names is first used."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from importlib.metadata import EntryPoint
from pathlib import Path

from harnessweaver.contract.errors import PluginConflict, PluginNotAllowed, UnknownProvider
from harnessweaver.plugins import discovery
from harnessweaver.plugins.decorators import AdapterDef, Definition
from harnessweaver.plugins.discovery import LoadedPlugin
from harnessweaver.plugins.names import BUILTIN_NAMESPACE, namespace_of
from harnessweaver.plugins.plugin import Plugin
from harnessweaver.support.problems import nearest, suggest


class Registry:
    def __init__(
        self,
        *,
        base_dir: Path | None = None,
        allow: Collection[str] | None = None,
        plugins: Iterable[Plugin] = (),
    ) -> None:
        """`plugins` come from the program itself, so `allow` doesn't apply to them."""
        self._base_dir = base_dir or Path.cwd()
        self._allow = allow
        self._loaded: dict[str, LoadedPlugin] = {}
        for plugin in plugins:
            self._add(discovery.load_given(plugin, self._base_dir))

    @property
    def loaded(self) -> list[LoadedPlugin]:
        """The plugins that have been imported so far."""
        return list(self._loaded.values())

    def add_local(self, reference: str) -> None:
        found = discovery.load_local(reference, self._base_dir)
        namespace = found.plugin.namespace
        self._check_allowed(namespace)
        package = reference.partition(":")[0].partition(".")[0]
        for entry in self._installed.get(namespace, ()):
            if entry.module.partition(".")[0] != package:
                raise PluginConflict(
                    f"The local plugin {reference} claims the namespace {namespace!r}, which "
                    f"{discovery.describe_entry(entry)} owns. Choose another."
                )
        self._add(found)

    def plugin(self, namespace: str, *, for_host: bool = False) -> LoadedPlugin:
        """`for_host` skips `plugins.allow`, for what the server itself adds to an app."""
        if namespace in self._loaded:
            return self._loaded[namespace]
        if namespace == BUILTIN_NAMESPACE:
            return self._add(discovery.load_builtin())
        if namespace not in self._installed:
            close = nearest(namespace, [*self._installed, *self._loaded])
            raise UnknownProvider(
                f"No plugin has the namespace {namespace!r}. Install it, or list its module in "
                f"plugins.local.{f' Did you mean {close!r}?' if close else ''}"
            )
        if not for_host:
            self._check_allowed(namespace)
        found = discovery.load_installed(namespace, self._installed[namespace])
        return self._add(found) if self._allows(namespace) else found

    def definition(self, kind: str, use: str, *, for_host: bool = False) -> Definition:
        """`kind` is a port's name, middleware, runner or adapter."""
        try:
            owner = self.plugin(namespace_of(use), for_host=for_host)
        except UnknownProvider as error:
            close = nearest(use, self._names(kind))
            hint = f"Did you mean {close!r}?" if close else error.message
            raise UnknownProvider(f"There is no {kind} named {use!r}. {hint}") from None
        if (found := owner.definitions.get((kind, use))) is None:
            others = [other for other, name in owner.definitions if name == use]
            hint = f" That name is a {others[0]}." if others else ""
            own = [name for each, name in owner.definitions if each == kind]
            raise UnknownProvider(
                f"There is no {kind} named {use!r}.{hint}{suggest(use, own or self._names(kind))}"
            )
        discovery.check_contract(f"The {kind} {use!r}", found.contract)
        return found

    def profile(self, name: str) -> Path:
        """The file of a plugin's profile, `<namespace>.<name>`."""
        return self.plugin(namespace_of(name)).profile(name)

    def template(self, name: str) -> Path:
        """The folder of a plugin's template, `<namespace>.<name>`."""
        return self.plugin(namespace_of(name)).template(name)

    def adapter_for(self, target: object, name: str | None = None) -> AdapterDef:
        """The named adapter, or the one that wraps the nearest class of `target`."""
        for use in [name] if name else self._adapters_wrapping(type(target)):
            if isinstance(found := self.definition("adapter", use), AdapterDef):
                return found
        raise UnknownProvider(
            f"No adapter wraps {type(target).__module__}.{type(target).__qualname__}. Name one "
            "with adapter=, or list its plugin in plugins.local or plugins.allow."
        )

    def _adapters_wrapping(self, target: type) -> Iterator[str]:
        yield from self._loaded_adapters_wrapping(target)
        # The spec needn't name the adapter's plugin. First try the plugin named after the target's
        # package, and then those that `plugins.allow` lists.
        packages = [cls.__module__.partition(".")[0] for cls in target.__mro__]
        for namespace in dict.fromkeys([*packages, *(self._allow or ())]):
            # A plugin that is already loaded is searched too, because another thread may have
            # loaded it since the search above.
            if namespace in self._installed:
                self.plugin(namespace)
                yield from self._loaded_adapters_wrapping(target)

    def _loaded_adapters_wrapping(self, target: type) -> Iterator[str]:
        definitions = [each for plugin in self.loaded for each in plugin.definitions.values()]
        for cls in target.__mro__:
            package = cls.__module__.partition(".")[0]
            names = {f"{package}.{cls.__name__}", f"{cls.__module__}.{cls.__qualname__}"}
            for each in definitions:
                if isinstance(each, AdapterDef) and names.intersection(each.wraps):
                    yield each.name

    @cached_property
    def _installed(self) -> dict[str, list[EntryPoint]]:
        return discovery.installed()

    def _names(self, kind: str) -> list[str]:
        self.plugin(BUILTIN_NAMESPACE)
        return [name for plugin in self.loaded for each, name in plugin.definitions if each == kind]

    def _allows(self, namespace: str) -> bool:
        return self._allow is None or namespace in self._allow

    def _check_allowed(self, namespace: str) -> None:
        if not self._allows(namespace):
            raise PluginNotAllowed(
                f"The plugin {namespace!r} is not in plugins.allow. Add it there to use it."
            )

    def _add(self, found: LoadedPlugin) -> LoadedPlugin:
        first = self._loaded.setdefault(found.plugin.namespace, found)
        if first.plugin is not found.plugin:
            raise PluginConflict(
                f"{first.source} and {found.source} both claim the namespace "
                f"{found.plugin.namespace!r}. Rename one."
            )
        return first
