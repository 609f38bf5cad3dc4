"""OpenAI's Responses API."""

from harnessweaver.wire.dialect import Dialect
from harnessweaver.wire.errors import openai_error
from harnessweaver.wire.responses.answer import ResponsesAnswer
from harnessweaver.wire.responses.reply import ItemWriter, write_answer
from harnessweaver.wire.responses.request import read_request, write_request
from harnessweaver.wire.responses.sifting import sift

RESPONSES = Dialect(
    name="Responses",
    path="/responses",
    sift=sift,
    read_request=read_request,
    write_request=write_request,
    read_answer=ResponsesAnswer,
    write_answer=write_answer,
    event_writer=ItemWriter,
    write_error=openai_error,
)
