"""Scans a long text without holding up the event loop, and stops when its caller gives up.

A short text is scanned at once. A long one goes to a thread, which is not enough alone: a thread
can't be stopped from outside, and it shares the interpreter's lock with the loop. So every loop
over a text's matches calls `checkpoint`, and Python's `re`, which holds that lock for a whole
search, is given one window at a time by `matches`.
"""

import asyncio
import contextvars
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

_Item = TypeVar("_Item")

# The slowest built-in guard needs about 25 ms for this many characters of the worst kind.
SHORT_TEXT = 5_000
# The most characters that the `opening` of `matches` may need to see.
LONGEST_OPENING = 256
_WINDOW = 1_024
_TURN_SECONDS = 0.0005
_MAX_THREADS = 16


class _Abandoned(BaseException):
    """Ends a scan whose result nobody awaits. No `except Exception` may swallow it."""


@dataclass(slots=True)
class _Progress:
    is_abandoned: bool = False
    turn_ends: float = 0.0


_current: contextvars.ContextVar[_Progress | None] = contextvars.ContextVar("scan", default=None)


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="harnessweaver-guard")


if hasattr(os, "register_at_fork"):
    # A forked child would wait for ever on threads that exist only in its parent.
    os.register_at_fork(after_in_child=_threads.cache_clear)


async def scan(work: Callable[[], _Item], characters: int) -> _Item:
    """Does the work at once if it reads only a short text, and otherwise in a thread."""
    return work() if characters <= SHORT_TEXT else await in_thread(work)


async def in_thread(work: Callable[[], _Item]) -> _Item:
    """Cancelling this, as a timeout does, ends the work at its next checkpoint."""
    progress, context = _Progress(), contextvars.copy_context()
    context.run(_current.set, progress)
    try:
        return await asyncio.get_running_loop().run_in_executor(_threads(), context.run, work)
    finally:
        progress.is_abandoned = True


def checkpoint() -> None:
    """Inside `in_thread`, gives other threads a turn, and raises if the scan was abandoned."""
    progress = _current.get()
    if progress is not None and time.perf_counter() >= progress.turn_ends:
        if progress.is_abandoned:
            raise _Abandoned
        # Python would otherwise make the loop wait 5 ms after each of its system calls.
        time.sleep(0)
        progress.turn_ends = time.perf_counter() + _TURN_SECONDS


def paced(items: Iterable[_Item]) -> Iterator[_Item]:
    """The items, with a checkpoint before each."""
    for item in items:
        checkpoint()
        yield item


def windows(text: str) -> Iterator[tuple[int, str]]:
    """A text in short pieces, each with its offset."""
    return ((start, text[start : start + _WINDOW]) for start in paced(range(0, len(text), _WINDOW)))


def search(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    """`pattern.search`, for a pattern that looks at most LONGEST_OPENING characters ahead."""
    while True:
        checkpoint()
        edge = position + _WINDOW
        found = pattern.search(text, position, edge + LONGEST_OPENING)
        # A match past the edge may have mistaken the end of the window for that of the text.
        if edge + LONGEST_OPENING >= len(text) or (found and found.start() < edge):
            return found
        position = edge


def matches(
    pattern: re.Pattern[str], text: str, *, opening: re.Pattern[str]
) -> Iterator[re.Match[str]]:
    """`pattern.finditer`. `opening` suits `search`, and matches wherever `pattern` does."""
    if len(text) <= _WINDOW:
        yield from pattern.finditer(text)
        return
    position = 0
    while position <= len(text) and (candidate := search(opening, text, position)):
        position = candidate.start() + 1
        if found := pattern.match(text, candidate.start()):
            yield found
            position = max(position, found.end())
