"""OpenAI's Responses API."""

from harnessweaver.wire.dialect import Dialect
from harnessweaver.wire.responses.answer import ResponsesAnswer
from harnessweaver.wire.responses.reply import ItemWriter, write_answer
from harnessweaver.wire.responses.request import read_request, write_request

RESPONSES = Dialect(
    path="/responses",
    read_request=read_request,
    write_request=write_request,
    read_answer=ResponsesAnswer,
    write_answer=write_answer,
    event_writer=ItemWriter,
)
