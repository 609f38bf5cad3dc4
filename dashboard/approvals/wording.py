"""A request in plain words. All of it is text, which templates still have to make inert."""

from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from dashboard.core.pages.text import label
from dashboard.core.pages.values import field_labels, scalar_text
from harnessweaver.contract.base import Json
from harnessweaver.contract.enums import HookPoint, SideEffect
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.support.money import currency_of, shown_amounts
from harnessweaver.support.summaries import filled_summary, is_short

_NAMED_ARGUMENTS = 3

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
    if stored.request.kind == "question":
        return f"A question from {subject}"
    if stored.hook == HookPoint.OUTPUT_BEFORE:
        return f"Release the answer of {subject}"
    return f"Let {subject} go on"


def sentence(stored: StoredRequest) -> str:
    """Such as "Issue refund with order ID A1042 and amount $250.00"; after an edit, as edited."""
    if stored.request.call is None:
        return action(stored)
    arguments = stored.request.call.arguments
    if stored.status == RequestStatus.EDITED:
        arguments = stored.votes[-1].edited_args or {}
    if summary := filled_summary(stored.summary, arguments, stored.input_schema):
        return summary
    amounts = shown_amounts(arguments, stored.input_schema)
    labels = field_labels(arguments, stored.input_schema)
    short = [key for key in labels if is_short(labels[key]) and is_short(arguments[key])]
    values = arguments | amounts
    for key in amounts:
        # The amount says its currency itself, so "Amount USD" needn't.
        code = (currency_of(key, arguments, stored.input_schema) or "").casefold()
        words = [word for word in labels[key].split() if word.casefold() != code]
        labels[key] = " ".join(words) or "amount"
    parts = [_argument(labels[key], values[key]) for key in short[:_NAMED_ARGUMENTS]]
    if not parts:
        return action(stored)
    if rest := len(labels) - len(parts):
        parts.append(f"{rest} more field{pluralize(rest)}")
    return f"{action(stored)} with {get_text_list(list(parts), 'and')}"


def _argument(name: str, value: Json) -> str:
    name = name if name[:2].isupper() else name[:1].lower() + name[1:]
    text = scalar_text(value)
    # Quoted, so that words in a value can't pass for another argument.
    return f"{name} “{text}”" if " " in text else f"{name} {text}"
