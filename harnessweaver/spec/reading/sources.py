"""Everything that an effective spec is built from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harnessweaver.contract.governance import StoredProfiles
from harnessweaver.plugins.plugin import Plugin
from harnessweaver.plugins.registry import Registry
from harnessweaver.spec.layering.layers import Layer
from harnessweaver.spec.layering.merging import Tree
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.model.sections import Plugins
from harnessweaver.spec.reading.files import Files
from harnessweaver.support.problems import located


@dataclass(frozen=True)
class Sources:
    base_dir: Path
    app: Layer
    overlay: Layer | None = None
    path: Path | None = None
    env: str | None = None
    profile_folders: Sequence[Path] = ()
    stored: StoredProfiles = field(default_factory=StoredProfiles)
    plugins: Sequence[Plugin] = ()
    tools: Sequence[ToolManifest] = ()
    # Routing stages that a test stands in for.
    deciders: Collection[str] = ()
    # A stored profile tried without an app, so no level can be required of it.
    is_trial: bool = False
    files: Files = field(default_factory=Files)
    _registries: dict[tuple[object, ...], Registry] = field(default_factory=dict)

    def registry(self, tree: Tree, section: Plugins) -> Registry:
        """Tenants whose `plugins` sections agree share a registry."""
        key = (section.local, section.allow, *map(id, self.plugins))
        if key not in self._registries:
            registry = Registry(base_dir=self.base_dir, allow=section.allow, plugins=self.plugins)
            for index, reference in enumerate(section.local):
                with located(tree.problem(("plugins", "local", index), "")):
                    registry.add_local(reference)
            self._registries[key] = registry
        return self._registries[key]
