"""Reads and hashes a growing conversation, at the cost of what was added since an earlier call.

Each model call passes the whole conversation. Working through all of it every time would make a
pass take the square of its turns, and a pass that resumes a run repeats every one of them.
"""

import hashlib
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar

from harnessweaver.contract.models import Message
from harnessweaver.support.jsonsafe import digest_of, to_json

_Made = TypeVar("_Made")

# A handler may keep up several conversations in turn, such as an author's and a critic's.
_CALLS_REMEMBERED = 4


class Conversations:
    """Those of one scope's latest model calls."""

    def __init__(self) -> None:
        self._messages = _Earlier[Message]()
        # For each message, the hash of the conversation up to it.
        self._hashes = _Earlier[hashlib.blake2b]()

    def read(self, given: Iterable[Message | Mapping[str, Any]]) -> list[Message]:
        """The messages that a handler passed, validated."""
        turns = list(given)
        known, messages = self._messages.start_of(turns)
        for turn in turns[len(known) :]:
            # A copy, because the handler may change its own dictionary before the next call. One
            # that isn't plain JSON differs from its copy, and so is read afresh each time.
            kept = turn if isinstance(turn, Message) else to_json(turn)
            messages.append(Message.model_validate(kept if kept is turn or kept == turn else turn))
            known.append(kept)
        self._messages.remember(known, messages)
        return list(messages)

    def digest(self, messages: Iterable[Message]) -> str:
        turns = list(messages)
        known, hashes = self._hashes.start_of(turns)
        so_far = hashes[-1] if hashes else hashlib.blake2b(digest_size=12)
        for message in turns[len(known) :]:
            calls = [[call.name, to_json(call.arguments)] for call in message.tool_calls]
            head = f"{message.role}:{digest_of(calls) if calls else ''}:{len(message.content)}:"
            so_far = so_far.copy()
            so_far.update((head + message.content).encode(errors="surrogatepass"))
            hashes.append(so_far)
        self._hashes.remember(turns, hashes)
        return so_far.hexdigest()


class _Earlier(Generic[_Made]):
    """The turns that the latest calls passed, with what was made of each turn."""

    def __init__(self) -> None:
        self._calls: deque[tuple[list[Any], list[_Made]]] = deque(maxlen=_CALLS_REMEMBERED)

    def remember(self, turns: list[Any], made: list[_Made]) -> None:
        self._calls.appendleft((turns, made))

    def start_of(self, turns: list[Any]) -> tuple[list[Any], list[_Made]]:
        """The first of these turns, as far as an earlier call had them too."""
        for earlier, made in self._calls:
            # A call that shares less, such as only the instructions, was of another conversation.
            if (shared := _shared_length(earlier, turns)) * 2 > len(earlier):
                return earlier[:shared], made[:shared]
        return [], []


def _shared_length(one: list[Any], other: list[Any]) -> int:
    """A length up to which two lists are equal. It is exact if they differ only at the end."""
    length, step = min(len(one), len(other)), 1
    while one[:length] != other[:length]:
        length, step = max(length - step, 0), step * 2
    return length
