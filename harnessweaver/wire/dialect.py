"""What every dialect offers: a request and an answer, each read and written."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.wire.answer import Answer
from harnessweaver.wire.errors import Problem
from harnessweaver.wire.sifting import Sieve


class EventWriter(Protocol):
    """The events of one streamed answer. Its text goes out through `text` alone.

    `so_far` and `whole` are bodies from `write_answer`, and `asked` is the request's body.
    """

    def opening(self, so_far: JsonObject) -> Iterable[JsonObject]: ...

    def text(self, piece: str) -> Iterable[JsonObject]: ...

    def ending(self, whole: JsonObject, asked: JsonObject) -> Iterable[JsonObject]: ...

    def failure(self, error: JsonObject) -> JsonObject:
        """The event that ends a stream with a body from `write_error`."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """One API. A client writes requests and reads answers; a server does the opposite."""

    name: str
    path: str
    # Shows the sieve all that a client's body holds, and gives the part that guards can read.
    sift: Callable[[JsonObject, Sieve], JsonObject]
    # Raises `Ungoverned` for anything in the body that no guard could check.
    read_request: Callable[[JsonObject], ModelRequest]
    # The second argument is a body in this dialect, such as the one that the request was read
    # from. It supplies what a ModelRequest has no field for, such as the reasoning effort.
    write_request: Callable[[ModelRequest, JsonObject], JsonObject]
    read_answer: Callable[[ModelRequest], Answer]
    # Text and tool calls come from the response alone. The Answer supplies the server's id and
    # other facts; for a response from elsewhere, pass one that has read nothing.
    write_answer: Callable[[ModelResponse, Answer], JsonObject]
    event_writer: Callable[[], EventWriter]
    write_error: Callable[[Problem], JsonObject]
    # What follows a stream's last event.
    end_of_stream: str = ""


def server_sent(event: JsonObject) -> str:
    """One event, as it is written in a `text/event-stream` body."""
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
