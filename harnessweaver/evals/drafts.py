"""A profile in a file, tried as if it were published."""

from dataclasses import dataclass, replace
from pathlib import Path

from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.governance import StoredProfile
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.layering.layers import Layer, LayerKind
from harnessweaver.support.textfiles import display_path, read_text
from harnessweaver.support.yamlfiles import parse_yaml

ROLES = ("tenant", "baseline", "library")


@dataclass(frozen=True)
class Draft:
    profile: StoredProfile
    role: str
    file: str

    async def spec_for(self, runtime: Runtime, tenant: str) -> EffectiveSpec:
        """It takes the place of the tenant's published profile in the same role."""
        published, draft = await runtime.profiles_of(tenant), self.profile
        label = f"{draft.name}@{draft.version}"
        others = (p for p in published.library if f"{p.name}@{p.version}" != label)
        stored = {
            "tenant": replace(published, tenant=draft),
            "baseline": replace(published, baseline=draft),
            "library": replace(published, library=(*others, draft)),
        }[self.role]
        try:
            spec = runtime.spec.with_stored(stored)
        except SpecError as error:
            raise type(error)(
                error.message.replace(f"{label}:", f"{self.file}:"), **error.details
            ) from None
        if label not in spec.profile_versions:
            raise SpecError(
                f"The spec would not use {self.file} as org://{label}. Check its metadata.name, "
                "and give it the highest metadata.version in the range that the spec extends."
            )
        return spec


def read_draft(path: Path, spec: EffectiveSpec, role: str | None) -> Draft:
    text, file = read_text(path), display_path(path)
    layer = Layer.read(LayerKind.ORG, parse_yaml(text, file), None)
    metadata = layer.header.metadata
    name = metadata.name if "name" in metadata.model_fields_set else path.stem
    extended = (entry for each in spec.assembly.layers for entry in each.header.extends)
    is_extended = any(entry.partition("@")[0] == f"org://{name}" for entry in extended)
    profile = StoredProfile(name, metadata.version or "0.0.0", text)
    return Draft(profile, role or ("library" if is_extended else "tenant"), file)
