"""OpenAI's Chat Completions API, which many other servers imitate."""

from harnessweaver.wire.chat.answer import ChatAnswer
from harnessweaver.wire.chat.reply import ChunkWriter, write_answer
from harnessweaver.wire.chat.request import read_request, write_request
from harnessweaver.wire.chat.sifting import sift
from harnessweaver.wire.dialect import Dialect
from harnessweaver.wire.errors import openai_error

CHAT = Dialect(
    name="Chat Completions",
    path="/chat/completions",
    sift=sift,
    read_request=read_request,
    write_request=write_request,
    read_answer=ChatAnswer,
    write_answer=write_answer,
    event_writer=ChunkWriter,
    write_error=openai_error,
    end_of_stream="data: [DONE]\n\n",
)
