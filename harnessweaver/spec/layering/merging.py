"""Layers merged into one tree, in which every value remembers where it was written."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import Band
from harnessweaver.contract.errors import LockViolation, SpecError
from harnessweaver.spec.layering.layers import Layer, Origin
from harnessweaver.spec.model import shape
from harnessweaver.spec.model.sections import GuardItem, Item, MiddlewareItem, Sections
from harnessweaver.spec.model.spellings import respell
from harnessweaver.support.problems import KeyPath, Problem, problems_of, refusal


class Mark(NamedTuple):
    """A place in a layer's own document, where list items have positions rather than ids."""

    layer: Layer
    at: KeyPath

    def below(self, *keys: str | int) -> "Mark":
        return Mark(self.layer, (*self.at, *keys))

    @property
    def origin(self) -> Origin:
        return self.layer.origin(self.at)

    def problem(self, path: KeyPath, message: str) -> Problem:
        origin = self.origin
        return Problem(message, origin.file, origin.line, shape.show_path(path))


class Tree:
    """In `values`, a list that merges by id is a dict from id to item."""

    def __init__(self) -> None:
        self.values: JsonObject = {}
        # Where each path was written: for a single value by the last layer that set it, and for a
        # mapping by the first.
        self.marks: dict[KeyPath, Mark] = {}
        self.nulls: dict[KeyPath, Mark] = {}
        # The items whose id was written out, rather than made up.
        self.named_items: set[KeyPath] = set()
        # The settings that were written for a provider which a later layer replaced, each with that
        # provider's name.
        self.left_behind: dict[KeyPath, str] = {}

    def apply(self, layer: Layer, only: Collection[str] = Sections.model_fields) -> None:
        self.marks.setdefault((), Mark(layer, ()))
        for key, value in layer.sections.items():
            if key in only:
                self._merge(self.values, (key,), value, Mark(layer, (key,)))

    def get(self, path: KeyPath) -> Json:
        value: Json = self.values
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def put(self, path: KeyPath, value: Json, mark: Mark) -> None:
        parent = self.values
        for key in path[:-1]:
            parent = parent.setdefault(str(key), {})
        parent[str(path[-1])] = value
        self.marks[path] = mark

    def remove(self, path: KeyPath) -> None:
        self.get(path[:-1]).pop(path[-1], None)
        for inner in [each for each in self.marks if each[: len(path)] == path]:
            del self.marks[inner]

    def walk(self, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
        """Every value below `path`, parents first."""
        if isinstance(values := self.get(path), dict) and not shape.is_atomic(path):
            for key, value in list(values.items()):
                yield (*path, key), value
                yield from self.walk((*path, key))

    def leaves(self, path: KeyPath = ()) -> dict[KeyPath, Json]:
        return {p: v for p, v in self.walk(path) if not isinstance(v, dict) or shape.is_atomic(p)}

    def mark(self, path: KeyPath) -> Mark:
        """Where `path` was written or, if it wasn't, its nearest parent."""
        length = next(n for n in range(len(path), -1, -1) if path[:n] in self.marks)
        return self.marks[path[:length]].below(*path[length:])

    def problem(self, path: KeyPath, message: str) -> Problem:
        return self.mark(path).problem(path, message)

    def sections(self) -> Sections:
        plain = _with_lists(self.values, ())
        try:
            return Sections.model_validate(plain)
        except ValidationError as error:
            found = problems_of(error, Sections, plain)
            raise refusal([self.problem(self._by_id(p), text) for p, text in found]) from None

    def _by_id(self, path: KeyPath) -> KeyPath:
        keys: KeyPath = ()
        for key in path:
            is_item = isinstance(key, int) and shape.is_item_list(keys)
            keys = (*keys, list(self.get(keys))[int(key)] if is_item else key)
        return keys

    def _merge(self, parent: JsonObject, path: KeyPath, value: Json, mark: Mark) -> None:
        key = str(path[-1])
        value = respell(path, value, mark.layer.document.spellings.get(mark.at))
        self.left_behind.pop(path, None)
        if value is None:
            self._unset(parent, path, mark)
        elif shape.is_item_list(path):
            if not isinstance(value, list | tuple):
                raise refusal([mark.problem(path, "this should be a list")])
            self._merge_items(self._mapping_at(parent, path, mark), path, value, mark)
        elif isinstance(value, Mapping) and not shape.is_atomic(path):
            self._merge_mapping(self._mapping_at(parent, path, mark), path, value, mark)
        elif shape.is_section(path):
            raise refusal([mark.problem(path, "this should be a mapping of keys to values")])
        else:
            if isinstance(parent.get(key), dict):
                self.remove(path)
            self.put(path, value, mark)

    def _mapping_at(self, parent: JsonObject, path: KeyPath, mark: Mark) -> JsonObject:
        if not isinstance(parent.get(str(path[-1])), dict):
            self.put(path, {}, mark)
        mapping: JsonObject = parent[str(path[-1])]
        return mapping

    def _merge_mapping(
        self, mapping: JsonObject, path: KeyPath, given: Mapping[Any, Json], mark: Mark
    ) -> None:
        selector = shape.selector_at(path) or ""
        earlier = mapping.get(selector) if selector else None
        if earlier and selector in given and given[selector] != earlier:
            settings = [(*path, key) for key in mapping if not shape.field_at((*path, key))]
            self.left_behind |= dict.fromkeys(settings, str(earlier))
        for key, value in given.items():
            self._merge(mapping, (*path, str(key)), value, mark.below(key))

    def _merge_items(self, items: JsonObject, path: KeyPath, given: Json, mark: Mark) -> None:
        entries = [respell((*path, ""), item, None) for item in given]
        stated = [_stated_id(path, entry, mark.below(n)) for n, entry in enumerate(entries)]
        for index, (entry, item_id) in enumerate(zip(entries, stated, strict=True)):
            here = mark.below(index)
            if item_id and item_id in stated[:index]:
                raise refusal([here.problem(path, f"the id {item_id!r} is repeated in this list")])
            item_path = (*path, item_id or _default_id(entry, len(items), {*items, *stated}))
            if item_id:
                self.named_items.add(item_path)
            band = _band(item_path, entry, items.get(item_id), here)
            item = self._mapping_at(items, item_path, here)
            rest = {key: value for key, value in entry.items() if key not in ("id", "band")}
            if "id" not in item:
                self.put((*item_path, "id"), item_path[-1], here)
            self._merge_mapping(item, item_path, rest, here)
            if band is not None and band != item.get("band"):
                self.put((*item_path, "band"), band, here.below("band"))

    def _unset(self, parent: JsonObject, path: KeyPath, mark: Mark) -> None:
        field, key = shape.field_at(path), str(path[-1])
        is_group = shape.is_section(path) or shape.is_item_list(path)
        if is_group and mark.layer.document.spellings.get(mark.at) == "":
            # A heading with nothing under it, as when its lines are commented out.
            if field is None:
                self._mapping_at(parent, path, mark)
            return
        self.nulls[path] = mark
        if any(shape.is_item_list(inner[:-1]) for inner, _ in self.walk(path)):
            return
        is_setting = field is None and shape.selector_at(path[:-1]) is not None
        is_data = shape.type_at(path[:-1]) is None and key not in parent
        self.remove(path)
        if is_setting or is_data or (field and shape.accepts_none(field)):
            self.put(path, None, mark)


def _stated_id(path: KeyPath, entry: Json, mark: Mark) -> str:
    if not isinstance(entry, Mapping):
        raise refusal([mark.problem(path, "each item should be a mapping of keys to values")])
    item_id = entry.get("id")
    if item_id is not None and type(item_id) not in (str, int):
        raise refusal([mark.below("id").problem(path, "an id should be text")])
    return "" if item_id is None else str(item_id)


def _default_id(entry: Mapping[str, Json], position: int, taken: set[str]) -> str:
    """An id for an item that has none.

    It is always unused, so such an item is added and never merged into an earlier one.
    """
    name = entry.get("use", "total" if "per" in entry else "rule")
    while (item_id := f"{name}#{position}") in taken:
        position += 1
    return item_id


def _band(path: KeyPath, entry: Mapping[str, Json], earlier: Json, mark: Mark) -> Json:
    """The item's band; None where its middleware's definition decides, or it has none."""
    model, asked = shape.model_at(path), entry.get("band")
    if model is None or not issubclass(model, Item):
        return asked
    current = earlier.get("band") if earlier else None
    if earlier and asked is None:
        return current
    given = current or (Band.TASK if path[0] == "tasks" else mark.layer.band)
    if asked is None:
        return None if model is MiddlewareItem and given == Band.APP else str(given)
    if asked == given:
        return asked
    kind, message = SpecError, None
    if mark.layer.band != Band.BASELINE and Band.BASELINE in (asked, current):
        kind, message = LockViolation, "only an org profile gives or takes the baseline band"
    elif model is GuardItem:
        message = f"a guard's band comes from the layer that adds it, and this one's is {given}"
    if message:
        raise refusal([mark.below("band").problem((*path, "band"), message)], kind)
    return asked


def _with_lists(value: Json, path: KeyPath) -> Json:
    if not isinstance(value, dict) or shape.is_atomic(path):
        return value
    plain = {key: _with_lists(item, (*path, key)) for key, item in value.items()}
    return list(plain.values()) if shape.is_item_list(path) else plain
