"""The digest of a conversation that grows from one model call to the next."""

import hashlib
import operator
from collections.abc import Sequence

from harnessweaver.contract.models import Message
from harnessweaver.support.jsonsafe import digest_of, to_json


class ConversationDigest:
    """Hashes only the messages that were added since the last call."""

    def __init__(self) -> None:
        self._messages: Sequence[Message] = ()
        self._hash = hashlib.blake2b(digest_size=12)

    def of(self, messages: Sequence[Message]) -> str:
        known = len(self._messages)
        if len(messages) < known or not all(map(operator.is_, messages, self._messages)):
            known, self._hash = 0, hashlib.blake2b(digest_size=12)
        for message in messages[known:]:
            calls = [[call.name, to_json(call.arguments)] for call in message.tool_calls]
            head = f"{message.role}:{digest_of(calls) if calls else ''}:{len(message.content)}:"
            self._hash.update((head + message.content).encode(errors="surrogatepass"))
        self._messages = messages
        return self._hash.hexdigest()
