"""A model call's request, on its way from the door to its run.

The body isn't the run's input, which is kept for good: each call repeats the whole conversation.
It stays in memory until the guards have seen it, and then in the journal until the run ends.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, WeakValueDictionary

from harnessweaver import Role
from harnessweaver.contract.base import JsonObject
from harnessweaver.engine.run.run import Run
from harnessweaver.wire import CHAT, MESSAGES, RESPONSES, ClientRequest, Dialect
from harnessweaver.wire.sifting import Text

# By the path under v1/, which a run's input has as its `api`.
DIALECTS: dict[str, Dialect] = {
    "chat/completions": CHAT,
    "responses": RESPONSES,
    "messages": MESSAGES,
}


@dataclass(eq=False)
class Arrival:
    asked: ClientRequest
    # The client's headers that go on to the provider.
    headers: Mapping[str, str]
    # For a stream: the answer's body before its text, and the text that has yet to be sent.
    opening: JsonObject | None = None
    pieces: list[str] = field(default_factory=list)
    has_pieces: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def newest(self) -> Text | None:
        """What the user has just said, which is the run's input. None after a tool's result."""
        said = (text for text in reversed(self.asked.texts) if text.role not in (None, Role.SYSTEM))
        last = next(said, None)
        return last if last is not None and last.role == Role.USER else None

    def show(self, piece: str) -> None:
        self.pieces.append(piece)
        self.has_pieces.set()

    def bring_to(self, run: Run) -> None:
        _by_run_id[run.id] = _held_by_first_pass[run] = self


# An arrival lasts while its client waits, or while the pass that it began is under way.
_by_run_id: WeakValueDictionary[str, Arrival] = WeakValueDictionary()
_held_by_first_pass: WeakKeyDictionary[Run, Arrival] = WeakKeyDictionary()


def arrival_of(run_id: str) -> Arrival | None:
    return _by_run_id.get(run_id)
