"""The tokens that a call used: as the server counted them, or else as an estimate."""

from collections.abc import Iterable
from typing import NamedTuple

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import ProviderError
from harnessweaver.contract.models import MAX_CALL_TOKENS, ModelRequest, Usage
from harnessweaver.contract.tools import ToolCall

_CHARACTERS_PER_TOKEN = 4


class Tokens(NamedTuple):
    """`input` includes the cached tokens, and `cache_write` those that are kept for an hour."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0


def count(usage: Json, key: str) -> int:
    """A number of tokens that a server may have left out, or set to null."""
    value = usage.get(key) if isinstance(usage, dict) else None
    if not isinstance(value, int | float) or not value >= 0:
        return 0
    if value > MAX_CALL_TOKENS:
        raise ProviderError(
            f"The model server reported an impossible usage: its {key} is over "
            f"{MAX_CALL_TOKENS:,}. Check the server, and any proxy in front of it."
        )
    return int(value)


def openai_tokens(usage: JsonObject, input_key: str, output_key: str) -> Tokens:
    """Both of OpenAI's dialects count alike, under different names."""
    tokens_in, cached = count(usage, input_key), usage.get(f"{input_key}_details")
    # Some servers count reasoning in the total alone. It is billed as output.
    tokens_out = max(count(usage, output_key), count(usage, "total_tokens") - tokens_in)
    return Tokens(
        tokens_in, tokens_out, count(cached, "cached_tokens"), count(cached, "cache_write_tokens")
    )


def estimate_usage(request: ModelRequest, text: str, calls: Iterable[ToolCall]) -> Usage:
    """A rough count for an answer that came without one, so that budgets still apply."""
    asked = sum(len(message.content) for message in request.messages)
    answered = len(text) + sum(len(call.name) + len(str(call.arguments)) for call in calls)
    return Usage(
        input_tokens=max(1, asked // _CHARACTERS_PER_TOKEN),
        output_tokens=max(1, answered // _CHARACTERS_PER_TOKEN),
    )
