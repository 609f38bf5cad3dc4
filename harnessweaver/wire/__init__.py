"""The dialects of model APIs, each read and written in both directions. See docs/plugins.md."""

from harnessweaver.wire.answer import EVENT_STREAM, Answer
from harnessweaver.wire.chat import CHAT
from harnessweaver.wire.dialect import Dialect, EventWriter, server_sent
from harnessweaver.wire.errors import EndedEarly, ServerError
from harnessweaver.wire.fields import given
from harnessweaver.wire.forwarding import ClientRequest
from harnessweaver.wire.messages import MESSAGES
from harnessweaver.wire.responses import RESPONSES

__all__ = [
    "CHAT",
    "EVENT_STREAM",
    "MESSAGES",
    "RESPONSES",
    "Answer",
    "ClientRequest",
    "Dialect",
    "EndedEarly",
    "EventWriter",
    "ServerError",
    "given",
    "server_sent",
]
