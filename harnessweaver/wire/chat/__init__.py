"""OpenAI's Chat Completions API, which many other servers imitate."""

from harnessweaver.wire.chat.answer import ChatAnswer
from harnessweaver.wire.chat.reply import ChunkWriter, write_answer
from harnessweaver.wire.chat.request import read_request, write_request
from harnessweaver.wire.dialect import Dialect

CHAT = Dialect(
    path="/chat/completions",
    read_request=read_request,
    write_request=write_request,
    read_answer=ChatAnswer,
    write_answer=write_answer,
    event_writer=ChunkWriter,
    end_of_stream="data: [DONE]\n\n",
)
