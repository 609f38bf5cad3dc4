"""Anthropic's Messages API."""

from harnessweaver.wire.dialect import Dialect
from harnessweaver.wire.errors import anthropic_error
from harnessweaver.wire.messages.answer import MessagesAnswer
from harnessweaver.wire.messages.reply import BlockWriter, write_answer
from harnessweaver.wire.messages.request import read_request, write_request
from harnessweaver.wire.messages.sifting import sift

MESSAGES = Dialect(
    name="Messages",
    path="/v1/messages",
    sift=sift,
    read_request=read_request,
    write_request=write_request,
    read_answer=MessagesAnswer,
    write_answer=write_answer,
    event_writer=BlockWriter,
    write_error=anthropic_error,
)
