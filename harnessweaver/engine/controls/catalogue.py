"""A tool's manifest, prepared for the governor."""

from dataclasses import dataclass
from typing import Self

from harnessweaver.contract.tools import ToolInfo, ToolSpec
from harnessweaver.spec.model.manifest import (
    ManifestMetadata,
    ManifestSpec,
    ToolManifest,
    definition_digest,
)
from harnessweaver.support.expressions import POLICY_VARIABLES, Expression
from harnessweaver.support.schema_dialects import standard_schema
from harnessweaver.support.schemas import Schema


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    manifest: ToolManifest
    rules: ManifestSpec
    info: ToolInfo
    offer: ToolSpec
    # What a model is shown, since the vendors refuse the forms of older drafts.
    standard_offer: ToolSpec
    digest: str
    schema: Schema
    needs_approval_when: Expression | None

    @classmethod
    def of(cls, manifest: ToolManifest) -> Self:
        offer = manifest.tool_spec()
        when = manifest.spec.approval.when if manifest.spec.approval else None
        return cls(
            offer.name,
            manifest,
            manifest.spec,
            manifest.info(),
            offer,
            offer.model_copy(update={"input_schema": standard_schema(offer.input_schema)}),
            definition_digest(offer),
            Schema(offer.input_schema),
            None if when is None else Expression(when, POLICY_VARIABLES),
        )

    @classmethod
    def without_manifest(cls, name: str) -> Self:
        return cls.of(ToolManifest(metadata=ManifestMetadata(name=name), spec=ManifestSpec()))

    def writes(self, *, needs_approval: bool = False) -> bool:
        return self.manifest.side_effect(needs_approval=needs_approval).writes

    @property
    def info_for_people(self) -> ToolInfo:
        """In a request, a call that counts as a write must not be said to change nothing."""
        side_effect = self.manifest.side_effect(needs_approval=True)
        return self.info.model_copy(update={"side_effect": side_effect})

    def serves(self, tenant: str) -> bool:
        return not self.rules.tenants or tenant in self.rules.tenants
