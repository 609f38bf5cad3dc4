"""Following `extends` to the profiles that it names."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.governance import StoredProfile, StoredProfiles
from harnessweaver.plugins.names import BUILTIN_NAMESPACE
from harnessweaver.plugins.versions import check_range, parse_version, satisfies
from harnessweaver.spec.layering.layers import Layer, LayerKind
from harnessweaver.spec.layering.stored import read_stored
from harnessweaver.spec.reading.files import Files
from harnessweaver.support.problems import located, suggest

BUILTIN_FOLDER = Path(__file__).parent / "builtin"
MAX_CHAIN = 32

_ORDER = list(LayerKind)


def builtin_profiles() -> list[str]:
    return sorted(path.stem for path in BUILTIN_FOLDER.glob("*.yaml"))


def profile_folders(base_dir: Path, given: Iterable[str | os.PathLike[str]]) -> tuple[Path, ...]:
    listed = os.environ.get("HARNESSWEAVER_PROFILE_PATH", "").split(os.pathsep)
    folders = [*([given] if isinstance(given, str | os.PathLike) else given), *filter(None, listed)]
    return (*(Path(folder).resolve() for folder in folders), base_dir / ".harness" / "profiles")


@dataclass
class ProfileFinder:
    """Collects one spec's profiles. Without `plugin_profile`, those of plugins are left out."""

    files: Files
    folders: Sequence[Path]
    stored: StoredProfiles
    plugin_profile: Callable[[str], Path] | None = None
    # The name@version of each stored profile that was used.
    versions: list[str] = field(default_factory=list)
    _layers: dict[Path | StoredProfile, Layer] = field(default_factory=dict)

    def below(self, app: Layer) -> list[Layer]:
        """The profiles under an app, in the order in which they apply."""
        if self.stored.baseline:
            self._add(self.stored.baseline, LayerKind.BASELINE, ())
        self._follow(app, ())
        return sorted(self._layers.values(), key=lambda layer: _ORDER.index(layer.kind))

    def _add(
        self, source: Path | StoredProfile, kind: LayerKind, chain: tuple[Path | StoredProfile, ...]
    ) -> None:
        if source in chain:
            names = (each.name for each in (*chain[chain.index(source) :], source))
            raise SpecError(f"These profiles extend each other in a cycle: {' -> '.join(names)}.")
        if len(chain) >= MAX_CHAIN:
            raise SpecError(f"Profiles extend each other more than {MAX_CHAIN} deep.")
        if source in self._layers:
            return
        if isinstance(source, Path):
            document = self.files.document(source)
            # A file that was cut short would otherwise drop all of its controls in silence.
            if document.value is None:
                raise SpecError(f"The profile {document.name} is empty.")
            layer = Layer.read(kind, document, source.parent)
        else:
            layer = read_stored(source, kind)
            self.versions.append(f"{source.name}@{source.version}")
        self._follow(layer, (*chain, source))
        self._layers[source] = layer

    def _follow(self, layer: Layer, chain: tuple[Path | StoredProfile, ...]) -> None:
        for index, entry in enumerate(layer.header.extends):
            with located(layer.document.problem(("extends", index), "")):
                if found := self._find(entry.strip(), layer):
                    self._add(*found, chain)

    def _find(self, entry: str, parent: Layer) -> tuple[Path | StoredProfile, LayerKind] | None:
        scheme, separator, name = entry.partition("://")
        name = name.removeprefix(f"{BUILTIN_NAMESPACE}.") if scheme == "profile" else name
        name, _, wanted = name.partition("@")
        if scheme == "org" and separator:
            kind = LayerKind.BASELINE if parent.kind is LayerKind.BASELINE else LayerKind.ORG
            return self._org_profile(name, wanted.strip() or "*", parent), kind
        if scheme == "profile" and separator and "." not in name:
            if name not in builtin_profiles():
                choices = suggest(name, builtin_profiles())
                raise SpecError(f"There is no built-in profile {name!r}.{choices}")
            return BUILTIN_FOLDER / f"{name}.yaml", LayerKind.BUILTIN
        if parent.folder is None:
            raise SpecError("A stored profile can extend only built-in and stored profiles.")
        if not separator:
            kind = LayerKind.PLUGIN if parent.kind is LayerKind.PLUGIN else LayerKind.ORG
            return Path(os.path.realpath(parent.folder / entry.replace("\\", "/"))), kind
        if scheme != "profile":
            raise SpecError(f"{entry!r} is not a profile. Write profile://, org:// or a path.")
        return (self.plugin_profile(name), LayerKind.PLUGIN) if self.plugin_profile else None

    def _org_profile(self, name: str, wanted: str, parent: Layer) -> Path | StoredProfile:
        try:
            check_range(wanted)
        except ValueError as error:
            raise SpecError(str(error)) from None
        baseline = self.stored.baseline
        if baseline and baseline.name == name and satisfies(_semver(baseline.version), wanted):
            return baseline
        candidates: list[tuple[str, Path | StoredProfile]] = [
            (_semver(each.version), each) for each in self.stored.library if each.name == name
        ]
        # For a stored profile, only other stored profiles are candidates. Otherwise an app could
        # replace them with files of its own.
        if not parent.is_stored:
            candidates += self._on_disk(name)
        if matching := [each for each in candidates if satisfies(each[0], wanted)]:
            return max(matching, key=lambda each: parse_version(each[0]))[1]
        if candidates:
            versions = ", ".join(sorted({version for version, _ in candidates}, key=parse_version))
            raise SpecError(f"No version of {name!r} matches {wanted}. There are: {versions}.")
        places = "" if parent.is_stored else " or in " + ", ".join(map(str, self.folders))
        raise SpecError(f"There is no org profile {name!r} among the stored profiles{places}.")

    def _on_disk(self, name: str) -> Iterator[tuple[str, Path]]:
        stem = glob.escape(name)
        patterns = [f"{stem}{at}.{suffix}" for at in ("", "@*") for suffix in ("yaml", "yml")]
        for folder in self.folders:
            for path in (p for each in patterns for p in self.files.matching(folder, each)):
                layer = Layer.read(LayerKind.ORG, self.files.document(path), path.parent)
                version = layer.header.metadata.version or path.stem.partition("@")[2] or "0"
                with located(layer.document.problem(("metadata", "version"), "")):
                    version = _semver(version)
                yield version, path.resolve()


def _semver(version: str) -> str:
    """A version with its missing numbers filled in, so that 2 is 2.0.0."""
    text = version.removeprefix("v")
    if re.fullmatch(r"\d+(\.\d+)?", text):
        text += ".0" * (2 - text.count("."))
    try:
        parse_version(text)
    except ValueError as error:
        raise SpecError(str(error)) from None
    return text
