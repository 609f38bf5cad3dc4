"""From sources to one merged tree that keeps to every lock, bound and required level."""

import re
from dataclasses import dataclass
from pathlib import Path

from harnessweaver.contract.enums import Band
from harnessweaver.plugins.decorators import MiddlewareDef
from harnessweaver.plugins.registry import Registry
from harnessweaver.spec.layering.bounds import Bound, bounds_of, check_bounds, fill_bounded_budgets
from harnessweaver.spec.layering.layers import Layer, LayerKind
from harnessweaver.spec.layering.levels import LevelReport, check_level, measure_level
from harnessweaver.spec.layering.locks import Lock, apply_locked, lock_on
from harnessweaver.spec.layering.merging import Tree
from harnessweaver.spec.layering.stored import check_stored_settings, read_stored
from harnessweaver.spec.layering.tenant import tighten
from harnessweaver.spec.model import shape
from harnessweaver.spec.model.sections import MiddlewareItem
from harnessweaver.spec.model.selections import Choice, choices_in
from harnessweaver.spec.model.settings import settings_known_to
from harnessweaver.spec.reading.profiles import ProfileFinder
from harnessweaver.spec.reading.sources import Sources
from harnessweaver.support.problems import located, refusal

# Settings with these names are dropped when a later layer switches the provider, so that one
# provider's address or key is never handed to another.
_ADDRESS = re.compile(r"(.*_)?(env|url|endpoint|headers)")


@dataclass(frozen=True)
class Assembly:
    tree: Tree
    layers: tuple[Layer, ...]
    locks: tuple[Lock, ...]
    bounds: tuple[Bound, ...]
    level: LevelReport
    registry: Registry
    profile_versions: tuple[str, ...]


def assemble(sources: Sources) -> Assembly:
    layers, versions = _layers(sources)
    tree = Tree()
    locks = apply_locked(tree, layers)
    bounds = [bound for layer in layers for bound in bounds_of(layer)]
    sections = tree.sections()
    check_bounds(tree, sections, bounds)
    level = measure_level(sections, layers)
    if not sources.is_trial:
        check_level(level, layers)
    fill_bounded_budgets(tree, bounds)
    if tenant := sources.stored.tenant:
        layers.append(read_stored(tenant, LayerKind.TENANT))
        versions.append(f"{tenant.name}@{tenant.version}")
        tighten(tree, layers[-1])
        sections = tree.sections()
    check_stored_settings(tree)
    registry = sources.registry(tree, sections.plugins)
    for choice in choices_in(sections):
        if not (choice.kind == "Decider" and choice.selection.use in sources.deciders):
            _settle(choice, tree, registry, locks)
    return Assembly(
        tree, tuple(layers), tuple(locks), tuple(bounds), level, registry, tuple(versions)
    )


def _layers(sources: Sources) -> tuple[list[Layer], list[str]]:
    own = [layer for layer in (sources.app, sources.overlay) if layer]

    def plugin_profile(name: str) -> Path:
        # Reading a plugin's profile imports that plugin. So `plugins.allow` is first worked out
        # from all the other layers, without importing any.
        others = ProfileFinder(sources.files, sources.profile_folders, sources.stored)
        tree = Tree()
        apply_locked(tree, [*others.below(sources.app), *own], only=("plugins",))
        return sources.registry(tree, tree.sections().plugins).profile(name)

    finder = ProfileFinder(sources.files, sources.profile_folders, sources.stored, plugin_profile)
    return [*finder.below(sources.app), *own], finder.versions


def _settle(choice: Choice, tree: Tree, registry: Registry, locks: list[Lock]) -> None:
    """Finish what only the provider's definition can decide: its settings, and its band."""
    path, kind, selection = choice
    with located(tree.problem((*path, shape.selector_at(path) or "use"), "")):
        definition = registry.definition(kind, selection.use)
    known = settings_known_to(definition)
    for setting, earlier in tree.left_behind.items():
        if setting[:-1] == path:
            is_address = _ADDRESS.fullmatch(str(setting[-1])) and earlier != "scripted"
            if setting[-1] not in known or (is_address and not lock_on(setting, locks)):
                tree.remove(setting)
    if isinstance(definition, MiddlewareDef) and isinstance(selection, MiddlewareItem):
        if others := [hook for hook in selection.hooks or () if hook not in definition.hooks]:
            declared = ", ".join(definition.hooks)
            message = f"{selection.use} doesn't declare {others[0]}. Choose among: {declared}"
            raise refusal([tree.problem((*path, "hooks"), message)])
        if tree.get((*path, "band")) is None:
            tree.put((*path, "band"), definition.band.value, tree.mark(path))
        fail_mode = tree.get((*path, "fail_mode")) or definition.fail_mode
        if selection.band == Band.BASELINE and fail_mode == "open":
            message = "baseline middleware must fail closed. Give it fail_mode: closed"
            raise refusal([tree.problem((*path, "fail_mode"), message)])
