"""A request in plain words. All of it is text, which templates still have to make inert."""

from django.utils.text import Truncator, get_text_list

from dashboard.pages.text import label
from dashboard.pages.values import field_labels, scalar_text
from harnessweaver.contract.enums import HookPoint, SideEffect
from harnessweaver.contract.requests import StoredRequest

_NAMED_ARGUMENTS = 3
_SHORT_VALUE = 40

SIDE_EFFECTS = {
    SideEffect.NONE: "Changes nothing",
    SideEffect.READ: "Only reads",
    SideEffect.WRITE_INTERNAL: "Changes your own systems",
    SideEffect.WRITE_EXTERNAL: "Changes an outside system",
    SideEffect.DESTRUCTIVE: "Can't be undone",
}


def action(stored: StoredRequest) -> str:
    """What would happen, without any of its content."""
    if stored.request.call is not None:
        return label(stored.request.call.name)
    subject = f"the task {stored.task}" if stored.task else "a run"
    if stored.hook == HookPoint.OUTPUT_BEFORE:
        return f"Release the answer of {subject}"
    return f"Let {subject} go on"


def sentence(stored: StoredRequest) -> str:
    """Such as "Issue refund with order ID A1042 and amount 250"."""
    call = stored.request.call
    if call is None or not call.arguments:
        return action(stored)
    labels = field_labels(call.arguments, stored.input_schema)
    texts = {
        key: scalar_text(call.arguments[key])
        for key in labels
        if isinstance(call.arguments[key], str | int | float) and call.arguments[key] != ""
    }
    # Short values say most in a line, so a long one is cut and comes only if there is room.
    named = sorted(texts, key=lambda key: len(texts[key]) > _SHORT_VALUE)[:_NAMED_ARGUMENTS]
    parts = [_argument(labels[key], texts[key]) for key in named]
    if rest := len(labels) - len(parts):
        parts.append(f"{rest} more" if parts else f"{rest} argument{'s' * (rest > 1)}")
    return f"{action(stored)} with {get_text_list(list(parts), 'and')}"


def _argument(name: str, text: str) -> str:
    name = Truncator(name).chars(_SHORT_VALUE)
    name = name if name[:2].isupper() else name[:1].lower() + name[1:]
    text = text if len(text) <= _SHORT_VALUE else f"{text[:_SHORT_VALUE]}…"
    # Quoted, so that words in a value can't pass for another argument.
    return f"{name} “{text}”" if len(text.split()) != 1 else f"{name} {text}"
