"""An app's effective spec, and its tasks' plans, for each set of stored profiles."""

from functools import lru_cache

from harnessweaver.contract.governance import StoredProfiles
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.components import Components
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.spec import EffectiveSpec

NO_PROFILES = StoredProfiles()
_CACHED_SPECS = 512


class _Variant:
    def __init__(self, spec: EffectiveSpec) -> None:
        self.spec = spec
        self.tools = {name: Tool.of(manifest) for name, manifest in spec.manifests.items()}
        self.plans: dict[str | None, Plan] = {}


class Plans:
    def __init__(self, spec: EffectiveSpec, components: Components) -> None:
        self._components = components
        self._variant = lru_cache(_CACHED_SPECS)(
            lambda stored: _Variant(spec if stored == NO_PROFILES else spec.with_stored(stored))
        )

    def spec(self, stored: StoredProfiles) -> EffectiveSpec:
        return self._variant(stored).spec

    def get(self, stored: StoredProfiles, task: str | None) -> Plan:
        variant = self._variant(stored)
        if task not in variant.plans:
            variant.plans[task] = Plan(variant.spec, task, self._components, variant.tools)
        return variant.plans[task]
