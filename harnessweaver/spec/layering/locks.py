"""Locks: what a profile fixes, no later layer can change, however the change is spelt.

Nothing here reads how a layer was written. It compares the merged values before and after it.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from harnessweaver.contract.base import Json
from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.errors import LockViolation
from harnessweaver.spec.layering.layers import Layer, LayerKind
from harnessweaver.spec.layering.merging import Mark, Tree
from harnessweaver.spec.model import shape
from harnessweaver.spec.model.sections import CEL_ENGINES, Sections, TaskApprovals
from harnessweaver.support.problems import KeyPath, Problem, refusal

_UNSET = object()
_WHO = ("approver_role", "stages")
_ENGINE = ("policy", "use")
# Changing one of these would make a lock on any other key of the item pointless.
_SWITCHES = ("use", "enabled", "mode", "hooks")


@dataclass(frozen=True)
class Lock:
    pattern: KeyPath
    mark: Mark
    # The lock that this one follows from, if it wasn't written out.
    because: KeyPath | None = None

    def __str__(self) -> str:
        return f"{self.mark.origin} locks {shape.show_path(self.because or self.pattern)}"


def apply_locked(
    tree: Tree, layers: Sequence[Layer], only: Collection[str] = Sections.model_fields
) -> list[Lock]:
    """Merge the layers in order, each under the locks of those before it."""
    locks: list[Lock] = []
    baselines = [layer for layer in layers if layer.kind is LayerKind.BASELINE]
    for layer in layers:
        before = _snapshot(tree) if locks else {}
        tree.apply(layer, only)
        if locks and (problems := list(_violations(tree, layer, before, locks))):
            raise refusal(problems, LockViolation)
        stated = _stated_locks(layer)
        if baselines and layer is baselines[-1]:
            stated += _baseline_locks(tree)
        locks += [
            *stated,
            *(implied for lock in (*stated, *_bounded(layer)) for implied in _implied(lock, tree)),
        ]
    return locks


def lock_on(path: KeyPath, locks: Sequence[Lock]) -> Lock | None:
    return next((lock for lock in locks if shape.covers(lock.pattern, path)), None)


def _stated_locks(layer: Layer) -> list[Lock]:
    return [
        Lock(shape.parse_path(text), Mark(layer, ("locks", index)))
        for index, text in enumerate(layer.header.locks)
    ]


def _bounded(layer: Layer) -> list[Lock]:
    """The layer's bounds, in the form of locks, from which to derive the implied locks.

    An item with a bounded setting must stay switched on, or the bound would mean nothing.
    """
    bounds = [Lock(shape.parse_path(t), Mark(layer, ("bounds", t))) for t in layer.header.bounds]
    return [bound for bound in bounds if shape.ANY_KEY not in bound.pattern]


def _baseline_locks(tree: Tree) -> list[Lock]:
    """A lock on each item of the stored baseline.

    It applies to apps that never chose it, so they must not be able to change its items even if it
    lists no locks.
    """
    items = {
        path[:-1]: Mark(mark.layer, mark.at[: len(path) - 1])
        for path, mark in tree.marks.items()
        if mark.layer.kind is LayerKind.BASELINE and shape.is_item_list(path[:-2])
    }
    return [Lock(path, mark) for path, mark in items.items()]


def _implied(lock: Lock, tree: Tree) -> Iterator[Lock]:
    if lock.pattern[0] == "policy":
        yield Lock(_ENGINE, lock.mark, lock.pattern)
    if lock.pattern == ("approvals", "approver_role"):
        # Stages would be asked in the place of that role.
        yield Lock(("approvals", "stages"), lock.mark, lock.pattern)
    for path, _ in tree.walk():
        is_item = shape.is_item_list(path[:-1]) or path == ("tools", "judge")
        if is_item and len(lock.pattern) > len(path) and shape.overlaps(lock.pattern, path):
            for key in _SWITCHES:
                yield Lock((*path, key), lock.mark, lock.pattern)


def _snapshot(tree: Tree) -> dict[KeyPath, Json]:
    """Every value in the tree, by path.

    Named entries, such as tasks, are included as empty mappings, so that adding one with no
    settings also counts as a change.
    """
    entries: dict[KeyPath, Json] = {
        path: {} for path, _ in tree.walk() if shape.model_at(path) and not shape.field_at(path)
    }
    return {**entries, **tree.leaves()}


def _violations(
    tree: Tree, layer: Layer, before: dict[KeyPath, Json], locks: list[Lock]
) -> Iterator[Problem]:
    after = _snapshot(tree)
    reported: set[Lock] = set()
    for path in {**after, **before}:
        old, new = before.get(path, _UNSET), after.get(path, _UNSET)
        if _same(path, old, new):
            continue
        reaches = shape.covers if shape.is_section(path) else shape.overlaps
        lock = next((lock for lock in locks if reaches(lock.pattern, path)), None)
        if lock and lock not in reported:
            reported.add(lock)
            message = f"this can't be changed: {lock}. Remove it, or ask the profile's owner"
            yield _written_at(tree, layer, path).problem(path, message)
        elif not lock and path[0] == "tasks" and (lock := _shadowed(tree, path, new, locks)):
            yield tree.problem(path, f"a task can't get round a lock: {lock}")
    for path, mark in tree.nulls.items():
        held = (lock_on(inner, locks) for inner in tree.leaves(path)) if mark.layer is layer else ()
        if lock := next(filter(None, held), None):
            yield mark.problem(path, f"this can't be removed: {lock}")


def _written_at(tree: Tree, layer: Layer, path: KeyPath) -> Mark:
    for length in range(len(path), 0, -1):
        for marks in (tree.marks, tree.nulls):
            if (mark := marks.get(path[:length])) and mark.layer is layer:
                return mark
    return Mark(layer, path)


def _shadowed(tree: Tree, path: KeyPath, value: Json, locks: list[Lock]) -> Lock | None:
    """The lock on the spec-wide value that this value of a task would loosen or stand in for."""
    own = path[2:]
    if value is None or value is _UNSET or len(own) < 2:
        return None
    wide = ("budgets", "per_run", *own[1:]) if own[0] == "budget" else own
    if own[0] == "approvals" and own[1] in _WHO and value:
        # A task's role replaces the spec's stages, and a task's stages replace its role and quorum.
        others = ("approver_role", "quorum") if own[1] == "stages" else ("stages",)
        held = (lock_on((own[0], key), locks) for key in others if tree.get((own[0], key)))
        if lock := next(filter(None, held), None):
            return lock
    if (lock := lock_on(wide, locks)) is None:
        return None
    fixed = tree.leaves(wide[:-1]).get(wide, _UNSET)
    if _same(wide, fixed, value):
        return None
    if own[0] == "budget":
        is_limit = own[1] in Budget.model_fields and fixed not in (None, _UNSET)
        return lock if is_limit and not _is_lower(wide, value, fixed) else None
    if own[0] == "approvals":
        is_stricter = own[1] == "quorum" and _is_lower(wide, fixed, value)
        is_stricter |= own[1] == "distinct_approvers" and value is True
        is_shared = own[1] != "tools" and own[1] in TaskApprovals.model_fields
        return lock if is_shared and not is_stricter else None
    item = wide[: 3 if own[0] == "guardrails" else 2]
    is_same_id = (*path[:2], *item) in tree.named_items and tree.get(item) is not None
    return lock if is_same_id and len(wide) > len(item) and wide[-1] != "band" else None


def _effective(path: KeyPath, value: Json) -> Json:
    """What a value means, so that 2m equals 120s and a default equals its absence."""
    field = shape.field_at(path)
    if value is _UNSET:
        has_default = field is not None and not field.is_required()
        return field.get_default(call_default_factory=True) if field and has_default else None
    try:
        return shape.read_as_field(path, value)
    except ValidationError:
        return _UNSET


def _same(path: KeyPath, old: Json, new: Json) -> bool:
    if old is new:
        return True
    old, new = _effective(path, old), _effective(path, new)
    if path == _ENGINE and old in CEL_ENGINES and new in CEL_ENGINES:
        return True
    return new is not _UNSET and old == new and isinstance(old, bool) == isinstance(new, bool)


def _is_lower(path: KeyPath, value: Json, limit: Json) -> bool:
    try:
        return bool(_effective(path, value) < _effective(path, limit))
    except TypeError:
        return False
