"""Anthropic's Messages API."""

from harnessweaver.wire.dialect import Dialect
from harnessweaver.wire.messages.answer import MessagesAnswer
from harnessweaver.wire.messages.reply import BlockWriter, write_answer
from harnessweaver.wire.messages.request import read_request, write_request

MESSAGES = Dialect(
    path="/v1/messages",
    read_request=read_request,
    write_request=write_request,
    read_answer=MessagesAnswer,
    write_answer=write_answer,
    event_writer=BlockWriter,
)
