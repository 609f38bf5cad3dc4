"""The ways in: a spec's file, a mapping, or one stored profile's text."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.governance import StoredProfile, StoredProfiles
from harnessweaver.plugins.plugin import Plugin
from harnessweaver.spec.effective import EffectiveSpec
from harnessweaver.spec.layering.layers import Layer, LayerKind
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.reading.profiles import profile_folders
from harnessweaver.spec.reading.sources import Sources
from harnessweaver.support.jsonsafe import MAX_DEPTH, too_deep
from harnessweaver.support.problems import Problem, problems_in, suggest
from harnessweaver.support.textfiles import display_path
from harnessweaver.support.yamlfiles import Document, read_yaml

SPEC_FILE = "harness.yaml"


class LoadOptions(TypedDict, total=False):
    # None takes HARNESSWEAVER_ENV, and "" means no overlay.
    env: str | None
    profile_dirs: Iterable[str | os.PathLike[str]]
    stored: StoredProfiles
    # For tests: plugins to add, manifests to add or replace, and routing stages not to look up.
    plugins: Sequence[Plugin]
    tools: Sequence[ToolManifest]
    deciders: Collection[str]


def load_spec(path: str | os.PathLike[str], **options: Unpack[LoadOptions]) -> EffectiveSpec:
    """Read a spec, or the harness.yaml in a folder, with its profiles and overlay."""
    file = Path(os.path.abspath(path))  # noqa: PTH100 (a linked spec's folder is the link's)
    if file.is_dir():
        file /= SPEC_FILE
    document = read_yaml(file)
    if document.value is None:
        raise SpecError(f"{document.name} is empty. Start an app with: harnessweaver init")
    return _load(document, file.parent, file, options)


def spec_from_mapping(
    mapping: Mapping[str, Any],
    *,
    base_dir: str | os.PathLike[str] | None = None,
    **options: Unpack[LoadOptions],
) -> EffectiveSpec:
    """A spec given as Python values. Its paths start from `base_dir`, or the current folder."""
    if too_deep(dict(mapping)):
        raise SpecError(f"The spec is nested more than {MAX_DEPTH} levels deep.")
    folder = Path(base_dir or ".").resolve()
    return _load(Document("<spec>", dict(mapping)), folder, None, options)


def check_profile(
    text: str,
    *,
    role: Literal["baseline", "tenant", "library"] = "library",
    library: Sequence[StoredProfile] = (),
) -> list[Problem]:
    """The mistakes in a profile that is to be stored, by line; none if it is sound.

    It is checked alone, under an empty app. `EffectiveSpec.with_stored` tries it on a real one.
    """
    try:
        profile_alone(StoredProfile("draft", "0.0.0", text), role, library)
    except SpecError as error:
        return problems_in(error)
    return []


def profile_alone(
    draft: StoredProfile, role: str, library: Sequence[StoredProfile]
) -> EffectiveSpec:
    """An empty app under one stored profile."""
    stored = StoredProfiles(
        baseline=None if role == "tenant" else draft,
        tenant=draft if role == "tenant" else None,
        library=tuple(library),
    )
    app = Layer.read(LayerKind.APP, Document("<app>", {}), Path())
    return EffectiveSpec(Sources(Path(), app, stored=stored, is_trial=True))


def _load(
    document: Document, base_dir: Path, path: Path | None, options: LoadOptions
) -> EffectiveSpec:
    if unknown := options.keys() - LoadOptions.__annotations__.keys():
        raise TypeError(f"Unknown arguments: {', '.join(sorted(unknown))}")
    app = Layer.read(LayerKind.APP, document, base_dir)
    asked = options.get("env")
    env = (os.environ.get("HARNESSWEAVER_ENV") if asked is None else asked) or None
    overlay = _overlay(path or base_dir / SPEC_FILE, env, required=bool(asked)) if env else None
    sources = Sources(
        base_dir,
        app,
        overlay,
        path,
        env,
        profile_folders(base_dir, options.get("profile_dirs") or ()),
        options.get("stored") or StoredProfiles(),
        tuple(options.get("plugins") or ()),
        tuple(options.get("tools") or ()),
        tuple(options.get("deciders") or ()),
    )
    return EffectiveSpec(sources)


def _overlay(spec: Path, env: str, *, required: bool) -> Layer | None:
    """HARNESSWEAVER_ENV is set for every app in a process, so an app needn't have its overlay."""
    if not re.fullmatch(r"[\w.-]+", env):
        raise SpecError(f"{env!r} is not an environment's name. Use a word, such as prod.")
    candidates = [spec.with_suffix(f".{env}{spec.suffix}"), spec.with_name(f"harness.{env}.yaml")]
    for candidate in candidates:
        if candidate.exists():
            return Layer.read(LayerKind.OVERLAY, read_yaml(candidate), spec.parent)
    if not required:
        return None
    others = (
        file.stem.partition(".")[2] for file in spec.parent.glob(f"{spec.stem}.*{spec.suffix}")
    )
    raise SpecError(
        f"The overlay {display_path(candidates[0])} does not exist.{suggest(env, others)}"
    )
