"""A rule, read back as a sentence."""

from decimal import Decimal

from django.utils.text import get_text_list

from dashboard.core.pages.text import label
from dashboard.governance.builder.choices import Tool, argument_label
from dashboard.governance.builder.rules import COMPARISONS, Condition, Limit, Rule, Stage, Value
from harnessweaver.contract.base import parse_duration
from harnessweaver.engine.controls.total_wording import describe_length, figure


def sentence_of(rule: Rule, tool: Tool | None) -> str:
    """`tool` is None if no served app has the rule's."""
    # A name that no tool has is shown as written, or `Refund` would pass for `refund`.
    name = label(rule.tool) if tool else _quoted(rule.tool)
    outcome = _approval(rule.stages, tool) if rule.asks else "is refused"
    when = " and ".join(_condition(each, tool) for each in rule.conditions)
    if rule.limit:
        counted = f", counting only calls where {when}" if when else ""
        return f"{_limit(rule.limit, name, tool)}{counted}. A call that goes over {outcome}."
    return f"When {when}, {name} {outcome}." if when else f"Every call to {name} {outcome}."


def period_in_words(per: str) -> str:
    if per in ("day", "month"):
        return f"a calendar {per}"
    return f"any {describe_length(parse_duration(per))}"


def value_in_words(value: Value, currency: str | None = None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Decimal):
        return figure(value, currency)
    if isinstance(value, tuple):
        return str(get_text_list(list(map(_quoted, value)), "or"))
    return _quoted(value)


def _quoted(text: str) -> str:
    return f"“{text}”"


def _condition(condition: Condition, tool: Tool | None) -> str:
    path = condition.argument
    value = value_in_words(condition.value, tool.currency_of(path) if tool else None)
    optional = {a.path for a in tool.arguments.values() if not a.is_required} if tool else set()
    left_out = " (or is left out)" if path in optional and not condition.only_if_given else ""
    return f"{argument_label(path)} {COMPARISONS[condition.comparison]} {value}{left_out}"


def _approval(stages: tuple[Stage, ...], tool: Tool | None) -> str:
    steps = [f"from {_stage(stage, tool)}" for stage in stages]
    return f"needs approval {', then '.join(steps)}".rstrip()


def _stage(stage: Stage, tool: Tool | None) -> str:
    who = stage.role or "an approver"
    if stage.quorum and stage.quorum > 1:
        who = f"{stage.quorum} " + (f"people with the role {who}" if stage.role else "approvers")
    return f"{who} if {_condition(stage.condition, tool)}" if stage.condition else who


def _limit(limit: Limit, name: str, tool: Tool | None) -> str:
    if limit.sum:
        most = figure(limit.max, tool.currency_of(limit.sum) if tool else None)
        said = f"{argument_label(limit.sum)} of {name} may add up to {most}"
    else:
        times = "once" if limit.max == 1 else f"{figure(limit.max, None)} times"
        said = f"{name} may be used {times}"
    each = f" for each {argument_label(limit.by)}" if limit.by else ""
    zone = f" ({limit.zone})" if limit.per in ("day", "month") else ""
    return f"{said}{each} in {period_in_words(limit.per)}{zone}"
