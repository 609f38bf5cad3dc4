"""One file of a spec: its header, its sections, and what a profile requires of later layers."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from harnessweaver.contract.base import Frozen, JsonObject
from harnessweaver.contract.enums import Band, Level
from harnessweaver.spec.model.sections import NO_SIDECAR, Metadata, Sections
from harnessweaver.spec.model.shape import parse_pattern
from harnessweaver.spec.model.spellings import as_list, with_text_version
from harnessweaver.support.problems import KeyPath, Problem, keys_of, refusal, suggest
from harnessweaver.support.yamlfiles import Document


class LayerKind(StrEnum):
    BUILTIN = "built-in profile"
    BASELINE = "baseline"
    PLUGIN = "plugin profile"
    ORG = "org profile"
    APP = "app"
    OVERLAY = "overlay"
    TENANT = "tenant profile"


_BANDS = {
    LayerKind.BUILTIN: Band.PLATFORM,
    LayerKind.PLUGIN: Band.PLATFORM,
    LayerKind.APP: Band.APP,
    LayerKind.OVERLAY: Band.APP,
}
PROFILE_ONLY = ("locks", "bounds", "require_level")


@dataclass(frozen=True)
class Origin:
    """Where a value was written."""

    file: str
    line: int | None
    layer: str
    band: Band

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


def _checked_pattern(text: str) -> str:
    parse_pattern(text)
    return text


PathPattern = Annotated[str, AfterValidator(_checked_pattern)]


class Range(Frozen):
    """Each end is a number or a duration."""

    min: float | str | None = None
    max: float | str | None = None


class LevelRequirement(Frozen):
    default: Level = Level.L0
    tiers: dict[str, Level] = {}

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_level(cls, value: Any) -> Any:
        return {"default": value} if isinstance(value, str) else value


class Header(Frozen):
    """The keys of a file that are not merged."""

    api_version: Literal["harnessweaver/v1"] = Field(default="harnessweaver/v1", alias="apiVersion")
    kind: Literal["Harness", "Profile"] | None = None
    extends: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    locks: Annotated[tuple[PathPattern, ...], BeforeValidator(as_list)] = ()
    bounds: dict[PathPattern, Range] = {}
    require_level: LevelRequirement | None = None
    metadata: Metadata = Field(default_factory=Metadata)


@dataclass(frozen=True, eq=False)
class Layer:
    kind: LayerKind
    document: Document
    header: Header
    # Where its `extends` paths start. A stored profile has no folder.
    folder: Path | None

    @classmethod
    def read(cls, kind: LayerKind, document: Document, folder: Path | None) -> Self:
        values = {} if document.value is None else document.value
        if not isinstance(values, dict):
            raise refusal([document.problem((), "a spec is a mapping of sections, such as tasks:")])
        document = with_text_version(document.with_value(values))
        if problems := _misplaced_keys(kind, document):
            raise refusal(problems)
        given = {k: v for k, v in document.value.items() if k in keys_of(Header) and v is not None}
        return cls(kind, document, document.with_value(given).validate(Header), folder)

    @property
    def is_profile(self) -> bool:
        return self.kind not in (LayerKind.APP, LayerKind.OVERLAY)

    @property
    def is_stored(self) -> bool:
        return self.folder is None

    @property
    def band(self) -> Band:
        return _BANDS.get(self.kind, Band.BASELINE)

    @property
    def sections(self) -> JsonObject:
        """What it merges. A profile's metadata describes the profile, its risk tier aside."""
        sections = {k: v for k, v in self.document.value.items() if k in Sections.model_fields}
        if self.is_profile:
            tier = self.header.metadata.risk_tier
            sections["metadata"] = {"risk_tier": tier} if tier else {}
        return sections

    def origin(self, at: KeyPath) -> Origin:
        return Origin(self.document.name, self.document.line(at), self.kind.value, self.band)


def _misplaced_keys(kind: LayerKind, document: Document) -> list[Problem]:
    valid = [*keys_of(Header), *keys_of(Sections)]
    stated = document.value.get("kind")
    is_app = kind in (LayerKind.APP, LayerKind.OVERLAY)
    if stated == "Tool" or stated == ("Profile" if is_app else "Harness"):
        wanted = "Harness" if is_app else "Profile"
        if not (kind is LayerKind.OVERLAY and stated == "Profile"):
            return [document.problem(("kind",), f"this is a {stated}, where a {wanted} is needed")]
    problems = []
    for key in document.value:
        if key == "sidecar":
            problems.append(document.problem((key,), NO_SIDECAR))
        elif key not in valid:
            problems.append(
                document.problem((key,), f"unknown key {key!r}.{suggest(str(key), valid)}")
            )
        elif is_app and key in PROFILE_ONLY:
            problems.append(document.problem((key,), f"only a profile can hold {key}"))
        elif kind is LayerKind.OVERLAY and key == "extends":
            problems.append(
                document.problem((key,), "an overlay has sections only. Extend in the spec")
            )
    return problems
