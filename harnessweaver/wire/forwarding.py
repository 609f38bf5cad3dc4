"""A client's request that goes on to a server in the client's own words, unknown fields and all."""

from pydantic import ValidationError

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import Ungoverned, ValidationFailed
from harnessweaver.contract.models import MAX_CALL_TOKENS, ModelRequest
from harnessweaver.wire.dialect import Dialect
from harnessweaver.wire.fields import others, picked
from harnessweaver.wire.sifting import Sieve

# What the spec and the spend limits decide, in any dialect's words.
_SETTINGS = {
    *("model", "stream", "stream_options", "temperature"),
    *("max_completion_tokens", "max_output_tokens", "max_tokens"),
}


class ClientRequest:
    """Raises ValidationFailed for a malformed body, and Ungoverned for what nothing can allow."""

    def __init__(self, dialect: Dialect, body: JsonObject) -> None:
        self.dialect, self.body = dialect, body
        sieve = Sieve()
        try:
            self._readable = dialect.sift(body, sieve)
            # What the controls see. It has only what guards can read.
            self.request = dialect.read_request(self._readable)
        except Ungoverned:
            raise
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise _malformed(dialect, error) from None
        # Writing to one of these changes `body`, but not `request`.
        self.texts = sieve.texts
        self.unreadable = sorted(sieve.unreadable)
        limit = self.request.max_tokens
        if limit is not None and not 0 < limit <= MAX_CALL_TOKENS:
            raise ValidationFailed(
                f"The request's limit on tokens must be from 1 to {MAX_CALL_TOKENS:,}."
            )

    def body_for(self, request: ModelRequest, settings: JsonObject) -> JsonObject:
        """The body to send for `request`, which is this one as the controls have left it.

        `settings` is a body in the same dialect that says how this server names its limit.
        """
        dialect, read = self.dialect, self.request
        asked = self._readable
        if read.max_tokens is None:
            asked = others(_SETTINGS, asked) | picked(_SETTINGS, settings)
        if _content_of(request) == _content_of(read):
            bare = request.model_copy(update={"messages": (), "tools": ()})
            ours = picked(_SETTINGS, dialect.write_request(bare, asked | {"tools": None}))
            theirs = others(_SETTINGS, self.body)
        elif self.unreadable:
            what = f"a request with {self.unreadable[0]} whose messages middleware has changed"
            raise Ungoverned(what, "Use a task without that middleware.")
        else:
            ours = dialect.write_request(request, asked)
            theirs = others(self._readable, self.body)
        if request.stream and isinstance(options := self.body.get("stream_options"), dict):
            ours["stream_options"] = options | ours.get("stream_options", {})
        return theirs | ours


def _content_of(request: ModelRequest) -> tuple[object, ...]:
    return request.messages, request.tools, request.output_schema


def _malformed(dialect: Dialect, error: Exception) -> ValidationFailed:
    """It names a field where it can, and quotes no value."""
    why = "one of its fields has the wrong type"
    if isinstance(error, KeyError):
        why = f"the field {error.args[0]} is missing"
    elif isinstance(error, ValidationError):
        why = f"{error.errors()[0]['loc'][0]} has the wrong type"
    return ValidationFailed(f"This is no request of the {dialect.name} API: {why}.")
