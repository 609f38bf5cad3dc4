"""The strings and numbers of a structured value, which guards check one by one."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from itertools import chain
from typing import NamedTuple, TypeVar

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.support.jsonsafe import replace_strings

_Item = TypeVar("_Item")

# A key like this names a field. Any other key may be data, and is checked like a value.
_FIELD_NAME = re.compile(r"[a-z][A-Za-z_]{0,31}")
# These say nothing alone, as in {"card": {"number": …}} or {"name": "PASSWORD", "value": …}.
_VAGUE_KEYS = frozenset({"number", "value", "Number", "Value"})
_NAMING_KEYS = ("name", "key", "Name", "Key")
_LONGEST_NAME = 64
# Shorter and longer numbers are nobody's card, phone or password.
_TELLING_NUMBERS = range(1_000, 10**24)
_TURN_SECONDS = 0.002


class Piece(NamedTuple):
    """A string with all the keys that it stands under, or the digits of a number with its one key.

    A string is replaced wherever it stands. A number is known only by its key, so an order number
    stays even where it equals a card's.
    """

    text: str
    keys: tuple[str, ...] = ()
    is_number: bool = False


async def for_each_piece(
    value: Json, check: Callable[[Piece], Awaitable[_Item]]
) -> dict[Piece, _Item]:
    """Checks each piece once. Quick guards never wait, so this gives the event loop its turns."""
    turn, results = _Turn(), {}
    for piece in [Piece(value)] if isinstance(value, str) else await _pieces_of(value, turn):
        results[piece] = await check(piece)
        await turn.share()
    return results


async def _pieces_of(value: Json, turn: "_Turn") -> Iterable[Piece]:
    strings: dict[str, dict[str, None]] = {}
    numbers: dict[Piece, None] = {}
    unread: list[tuple[Json, str]] = [(value, "")]
    while unread:
        item, under = unread.pop()
        if isinstance(item, str):
            strings.setdefault(item, {})[under] = None
        elif isinstance(item, dict):
            for key in reversed(item):
                unread.append((item[key], _label(item, key, under)))
                if not _FIELD_NAME.fullmatch(key):
                    unread.append((key, ""))
        elif isinstance(item, list | tuple):
            unread += ((each, under) for each in reversed(item))
        elif number := _number(item, under):
            numbers[number] = None
        await turn.share()
    texts = (Piece(text, tuple(filter(None, keys))) for text, keys in strings.items())
    return chain(texts, numbers)


async def sharing_the_loop(items: Iterable[_Item]) -> AsyncIterator[_Item]:
    turn = _Turn()
    for item in items:
        yield item
        await turn.share()


def replace_pieces(value: Json, replacements: Mapping[Piece, str]) -> Json:
    if any(piece.is_number for piece in replacements):
        value = _replace_numbers(value, "", replacements)
    strings = {piece.text: text for piece, text in replacements.items() if not piece.is_number}
    return replace_strings(value, strings) if strings else value


def _replace_numbers(value: Json, under: str, replacements: Mapping[Piece, str]) -> Json:
    if isinstance(value, dict):
        return {
            key: _replace_numbers(item, _label(value, key, under), replacements)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_replace_numbers(item, under, replacements) for item in value]
    number = _number(value, under)
    return replacements.get(number, value) if number else value


def _number(value: Json, under: str) -> Piece | None:
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    if is_whole and int(value) in _TELLING_NUMBERS:
        return Piece(str(int(value)), (under,), is_number=True)
    return None


def _label(fields: JsonObject, key: str, under: str) -> str:
    if key not in _VAGUE_KEYS:
        return key
    names = (fields.get(naming) for naming in _NAMING_KEYS) if key.lower() == "value" else ()
    name = next((name for name in names if isinstance(name, str)), under)
    return f"{name[-_LONGEST_NAME:]}_{key}" if name else key


class _Turn:
    def __init__(self) -> None:
        self._ends = time.perf_counter() + _TURN_SECONDS

    async def share(self) -> None:
        if time.perf_counter() >= self._ends:
            await asyncio.sleep(0)
            self._ends = time.perf_counter() + _TURN_SECONDS
