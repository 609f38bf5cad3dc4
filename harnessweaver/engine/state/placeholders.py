"""The values that reversible guards have taken out, each under its numbered placeholder."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import TypeAlias, TypeVar
from urllib.parse import quote

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.threads import Placeholder
from harnessweaver.support.jsonsafe import replace_strings, strings_in
from harnessweaver.support.placeholders import NUMBERED, escaped

ROW_KIND = "placeholder"
# Every tool's result is searched for every value, so their number is bounded.
MAX_VALUES = 1_000

# These are the same value however their characters are grouped.
_GROUPED = frozenset({"IBAN", "CREDIT_CARD", "PHONE", "SSN"})
_SEPARATORS = str.maketrans("", "", " \u00a0\n.()/+-")
_BETWEEN = r"[ \u00a0\n.()/-]{0,3}"
# A longer value is itself even in the middle of a word. "Ann" in "Annual" is not.
_LONGEST_WORD = 11
# A shorter value turns up by chance, so it counts only where it is a whole string.
_FEWEST_DIGITS, _FEWEST_LETTERS = 7, 3
# Characters of text times values: a larger search is made in a thread.
_QUICK_SEARCH = 200_000

_Result = TypeVar("_Result")
# Appends to a thread's entries if it has just that many, and returns all that it has.
AddToThread: TypeAlias = Callable[[int, Sequence[Placeholder]], Awaitable[Sequence[Placeholder]]]


def entries_in(journal: Iterable[JournalEntry]) -> list[Placeholder]:
    return [Placeholder(**row.value) for row in journal if row.kind == ROW_KIND]


class Placeholders:
    """Entries are only ever added, and `on_new` is told of each, so that its owner stores it."""

    def __init__(
        self, entries: Iterable[Placeholder], on_new: Callable[[Placeholder], None]
    ) -> None:
        self._on_new = on_new
        self._by_placeholder: dict[str, Placeholder] = {}
        self._by_value: dict[tuple[str, str], Placeholder] = {}
        self._counts: Counter[str] = Counter()
        self._add_to_thread: AddToThread | None = None
        self._in_thread: Sequence[Placeholder] = ()
        for entry in entries:
            self._add(entry)

    def __bool__(self) -> bool:
        return bool(self._by_placeholder)

    @property
    def entities(self) -> Collection[str]:
        return self._counts.keys()

    def get(self, placeholder: Json) -> Placeholder | None:
        return self._by_placeholder.get(placeholder) if isinstance(placeholder, str) else None

    def share(self, entries: Sequence[Placeholder], add_to_thread: AddToThread | None) -> None:
        """Take up a thread's entries. New ones are then kept by the thread, and not by the run."""
        self._add_to_thread = add_to_thread
        for entry in entries[len(self._in_thread) :]:
            self._add(entry)
        self._in_thread = max(self._in_thread, entries, key=len)

    async def assigning(self, work: Callable[["Placeholders"], Awaitable[_Result]]) -> _Result:
        """The one way to `assign`. If another turn took the numbers first, `work` runs again."""
        if (add_to_thread := self._add_to_thread) is None:
            return await work(self)
        while True:
            new: list[Placeholder] = []
            known = len(self._in_thread)
            result = await work(Placeholders(self._in_thread, new.append))
            if not new:
                return result
            self.share(await add_to_thread(known, new), add_to_thread)
            if list(self._in_thread[known : known + len(new)]) == new:
                return result

    def assign(self, entity: str, value: str) -> str:
        """The value's placeholder. Once the table is full, a new value gets one with no number."""
        entry = self._by_value.get((entity, _spelling(entity, value)))
        if entry is None:
            if len(self._by_placeholder) >= MAX_VALUES:
                return f"[{entity}]"
            entry = Placeholder(f"[{entity}_{self._counts[entity] + 1}]", entity, value)
            self.extend([entry])
        return entry.placeholder

    def named_in(self, value: Json) -> list[Placeholder]:
        """The entries whose placeholders a value holds."""
        return list(filter(None, map(self.get, _placeholders_in(value))))

    def extend(self, entries: Iterable[Placeholder]) -> None:
        """Add entries under their own numbers, as a child run does with its parent's."""
        for entry in entries:
            self._add(entry)
            self._on_new(entry)

    def _add(self, entry: Placeholder) -> None:
        if entry.value:
            self._by_placeholder[entry.placeholder] = entry
            self._by_value[entry.entity, _spelling(entry.entity, entry.value)] = entry
        number = int(entry.placeholder.rpartition("_")[2].rstrip("]"))
        self._counts[entry.entity] = max(self._counts[entry.entity], number)

    async def conceal(self, value: Json) -> Json:
        """A copy in which each known value, wherever it stands, is its placeholder again."""
        if not self:
            return value
        entries = list(self._by_placeholder.values())
        texts = list(dict.fromkeys(strings_in(value)))
        if sum(map(len, texts)) * len(entries) <= _QUICK_SEARCH:
            return _concealed(value, texts, entries)
        return await asyncio.to_thread(_concealed, value, texts, entries)


def escape(value: Json, *, own: Json = None) -> Json:
    """A copy in which nothing passes for a placeholder, but for those that `own` holds too."""
    kept = _placeholders_in(own)

    def replace(found: re.Match[str]) -> str:
        return found[0] if found[0] in kept else escaped(found[0])

    changed = {text: NUMBERED.sub(replace, text) for text in strings_in(value) if "[" in text}
    return replace_strings(value, changed) if changed else value


def _placeholders_in(value: Json) -> Collection[str]:
    return dict.fromkeys(
        found[0] for text in strings_in(value) for found in NUMBERED.finditer(text)
    )


def _spelling(entity: str, value: str) -> str:
    if entity in _GROUPED:
        return value.translate(_SEPARATORS).lower()
    return value.lower() if entity == "EMAIL" else value


def _concealed(value: Json, texts: list[str], entries: list[Placeholder]) -> Json:
    # One search through all the strings at once. No stored text holds a NUL.
    joined = "\0".join(text.replace("\0", "\ufffd") for text in texts)
    squeezed = joined.translate(_SEPARATORS).lower()
    for entry in sorted(entries, key=lambda entry: -len(entry.value)):
        forms = (entry.value, quote(entry.value))
        if any(form.translate(_SEPARATORS).lower() in squeezed for form in forms):
            joined = _replace_outside_placeholders(entry, joined)
    spellings = ((_spelling(entry.entity, entry.value), entry.placeholder) for entry in entries)
    numbers = {spelling: mark for spelling, mark in spellings if len(spelling) >= _FEWEST_DIGITS}
    replacements = dict(zip(texts, joined.split("\0"), strict=False))
    return _replace_numbers(replace_strings(value, replacements), numbers)


def _replace_outside_placeholders(entry: Placeholder, text: str) -> str:
    pattern = re.compile(rf"(?P<value>{_pattern_of(entry)})|{NUMBERED.pattern}")
    return pattern.sub(lambda found: entry.placeholder if found["value"] else found[0], text)


def _pattern_of(entry: Placeholder) -> str:
    spelling = _spelling(entry.entity, entry.value)
    if len(spelling) < (_FEWEST_DIGITS if spelling.isdigit() else _FEWEST_LETTERS):
        return rf"(?<![^\0]){re.escape(entry.value)}(?![^\0])"
    if entry.entity in _GROUPED:
        grouped = _BETWEEN.join(map(re.escape, spelling))
        pattern = rf"(?:\+|\((?=\d+\)))?(?i:{grouped})"
    else:
        pattern = "|".join(map(re.escape, (entry.value, quote(entry.value))))
        pattern = f"(?i:{pattern})" if entry.entity == "EMAIL" else f"(?:{pattern})"
    more = r"[A-Za-z0-9]" if len(spelling) <= _LONGEST_WORD and not spelling.isdigit() else r"\d"
    # `ada@example.com` is no part of `nada@example.com`.
    before = r"[A-Za-z0-9]" if entry.entity == "EMAIL" else more
    return rf"(?<!{before}){pattern}(?!{more})"


def _replace_numbers(value: Json, placeholders: dict[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _replace_numbers(item, placeholders) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_numbers(item, placeholders) for item in value]
    return placeholders.get(str(value), value) if type(value) is int else value
