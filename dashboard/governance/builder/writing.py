"""A rule as the entry of a profile. What a person typed only ever becomes a literal."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from dashboard.governance.builder.rules import (
    TEXT_METHODS,
    ArgumentPath,
    Condition,
    Rule,
    Stage,
    Value,
)
from harnessweaver.contract.base import JsonObject

RULES = ("policy", "rules")
TOTALS = ("tools", "totals")

_NAME = re.compile(r"(?!(in|true|false|null)\Z)[A-Za-z_][A-Za-z0-9_]*")


def section_of(rule: Rule) -> tuple[str, str]:
    return TOTALS if rule.limit else RULES


def entry_of(rule: Rule) -> JsonObject:
    entry: JsonObject = {"id": rule.id}
    if limit := rule.limit:
        adds = argument_source(limit.sum) if limit.sum else "1"
        if rule.conditions:
            adds = f"{' && '.join(tests_of(rule.conditions))} ? {adds} : 0"
        entry |= {
            "tools": [rule.tool],
            "sum": None if adds == "1" else adds,
            "by": argument_source(limit.by) if limit.by else None,
            "per": limit.per,
            "zone": None if limit.zone == "UTC" else limit.zone,
            "max": int(limit.max) if limit.max == int(limit.max) else float(limit.max),
            "over": "require_approval" if rule.asks else "block",
        }
    else:
        tests = [f"tool.name == {_literal(rule.tool)}", *tests_of(rule.conditions)]
        entry |= {"when": " && ".join(tests), "effect": "require_approval" if rule.asks else "deny"}
    entry |= {"stages": list(map(_stage, rule.stages)) or None, "reason": rule.reason or None}
    return _without_unset(entry)


def argument_source(path: ArgumentPath) -> str:
    steps = (f".{name}" if _NAME.fullmatch(name) else f"[{_literal(name)}]" for name in path)
    return "args" + "".join(steps)


def tests_of(conditions: Sequence[Condition]) -> list[str]:
    """The CEL expressions that must all hold."""
    return list(dict.fromkeys(test for each in conditions for test in _tests(each)))


def _tests(condition: Condition) -> Iterator[str]:
    path, comparison = condition.argument, condition.comparison
    for length in range(1, len(path) + 1) if condition.only_if_given else ():
        *above, name = path[:length]
        whole, owner = argument_source(path[:length]), argument_source(tuple(above))
        yield f"has({whole})" if _NAME.fullmatch(name) else f"{_literal(name)} in {owner}"
        yield f"{whole} != null"
    subject, value = argument_source(path), _literal(condition.value)
    if condition.converts:
        subject = f"double({subject})"
    if comparison in TEXT_METHODS:
        yield f"{subject}.{comparison}({value})"
    elif comparison == "!in":
        yield f"!({subject} in {value})"
    else:
        yield f"{subject} {comparison} {value}"


def _literal(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return "'" + "".join(map(_escaped, value)) + "'"


def _escaped(character: str) -> str:
    if character in "\\'":
        return "\\" + character
    return character if character.isprintable() else f"\\U{ord(character):08x}"


def _stage(stage: Stage) -> JsonObject:
    when = " && ".join(tests_of([stage.condition])) if stage.condition else None
    return _without_unset({"approver_role": stage.role, "quorum": stage.quorum, "when": when})


def _without_unset(mapping: JsonObject) -> JsonObject:
    return {key: value for key, value in mapping.items() if value is not None}
