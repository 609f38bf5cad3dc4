"""A rough token count for answers that come without one, so that budgets still bind."""

from collections.abc import Iterable

from harnessweaver.contract.models import ModelRequest, Usage
from harnessweaver.contract.tools import ToolCall

_CHARACTERS_PER_TOKEN = 4


def estimate_usage(request: ModelRequest, text: str, calls: Iterable[ToolCall]) -> Usage:
    asked = sum(len(message.content) for message in request.messages)
    answered = len(text) + sum(len(call.name) + len(str(call.arguments)) for call in calls)
    return Usage(
        input_tokens=max(1, asked // _CHARACTERS_PER_TOKEN),
        output_tokens=max(1, answered // _CHARACTERS_PER_TOKEN),
    )
