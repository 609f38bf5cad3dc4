"""What a model's name says about the parameters that it takes.

The patterns also match a name with a prefix, as in `openai/gpt-6-luna` and Bedrock's ids. Later
generations are taken to behave as the latest known one does.
"""

import re

from harnessweaver.kit import JsonObject

_OPENAI_REASONS = re.compile(r"\b(gpt-([5-9]|[12]\d)\b(?!-chat)|(?<!-)o[1-9]\b)")
_OPENAI_REASONS_ONLY_IF_ASKED = re.compile(r"\bgpt-5\.[1-4]\b(?!-(chat|pro|codex))")
_OPENAI_NEVER_REASONS = re.compile(r"\b(chat)?gpt-(3|4|5-chat)")
_CLAUDE_WITHOUT_SAMPLING = re.compile(
    r"\bclaude-(opus-4[-.][7-9]\b|mythos|[a-z]+-([5-9]|[12]\d)\b)"
)


def is_openai_reasoning_model(model: str) -> bool:
    return bool(_OPENAI_REASONS.search(model.lower()))


def never_reasons(model: str) -> bool:
    return bool(_OPENAI_NEVER_REASONS.search(model.lower()))


def takes_temperature(body: JsonObject) -> bool:
    """Whether the model that a request names accepts a temperature, given the rest of it."""
    model = body["model"].lower()
    if "claude" in model:
        thinks = (body.get("thinking") or {}).get("type", "disabled") != "disabled"
        return not (thinks or _CLAUDE_WITHOUT_SAMPLING.search(model))
    if not is_openai_reasoning_model(model):
        return True
    effort = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    return effort == "none" if effort else bool(_OPENAI_REASONS_ONLY_IF_ASKED.search(model))
