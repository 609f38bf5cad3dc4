"""The entry of a profile as a rule, where the builder could write it again and lose nothing."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from decimal import Decimal

from dashboard.governance.builder.rules import (
    COMPARISONS_FOR,
    TEXT_METHODS,
    ArgumentPath,
    Condition,
    Limit,
    Rule,
    Stage,
    Value,
)
from dashboard.governance.builder.writing import TOTALS, tests_of
from harnessweaver.contract.base import Json, format_duration
from harnessweaver.contract.enums import PolicyEffect
from harnessweaver.contract.policy import PolicyRule
from harnessweaver.spec.model.totals import SharedTotal
from harnessweaver.support.cel_tree import Node, parse_tree


class _Inexpressible(ValueError):
    """The entry says something that the builder has no field for."""


def read_rule(section: tuple[str, str], entry: Json) -> Rule | None:
    try:
        if section == TOTALS:
            return _of_total(SharedTotal.model_validate(entry))
        return _of_rule(PolicyRule.model_validate(entry))
    # Pydantic's error is a ValueError too.
    except ValueError:
        return None


def _of_rule(rule: PolicyRule) -> Rule:
    tests = _tree(rule.when).conjuncts()
    names = [test for test in tests if test.kind == "==" and test.parts[0].path == ("tool", "name")]
    if len(names) != 1 or rule.hook != "tool.before" or rule.effect == PolicyEffect.ALLOW:
        raise _Inexpressible
    if not isinstance(tool := _value(names[0].parts[1]), str):
        raise _Inexpressible
    conditions = _conditions([test for test in tests if test is not names[0]])
    asks = rule.effect == PolicyEffect.REQUIRE_APPROVAL
    return Rule(tool, conditions, asks, _stages(rule, asks), None, rule.reason or "", rule.id)


def _of_total(total: SharedTotal) -> Rule:
    [tool], adds = total.tools, _tree(total.sum)
    conditions: tuple[Condition, ...] = ()
    if adds.kind == "?:" and adds.parts[2].source == "0":
        conditions, adds = _conditions(adds.parts[0].conjuncts()), adds.parts[1]
    limit = Limit(
        total.max,
        total.per if isinstance(total.per, str) else format_duration(total.per),
        None if adds.source == "1" else _argument(adds),
        _argument(_tree(total.by)) if total.by else None,
        total.zone,
    )
    asks = total.over == "require_approval"
    return Rule(tool, conditions, asks, _stages(total, asks), limit, total.reason or "", total.id)


def _stages(control: PolicyRule | SharedTotal, asks: bool) -> tuple[Stage, ...]:
    stages = []
    if control.approver_role or control.quorum:
        stages.append(Stage(control.approver_role, control.quorum))
    for stage in control.stages:
        conditions = _conditions(_tree(stage.when).conjuncts()) if stage.when else ()
        if stage.model_fields_set - {"approver_role", "quorum", "when"} or len(conditions) > 1:
            raise _Inexpressible
        stages.append(Stage(stage.approver_role, stage.quorum, next(iter(conditions), None)))
    if stages and not asks:
        raise _Inexpressible
    return tuple(stages)


def _conditions(tests: Sequence[Node]) -> tuple[Condition, ...]:
    """Whatever isn't a comparison must be exactly the test that its argument is given."""
    written, conditions = set(map(_shape, tests)), []
    for condition in filter(None, map(_comparison, tests)):
        guarded = replace(condition, only_if_given=True)
        conditions.append(guarded if _shapes([guarded]) <= written else condition)
    if _shapes(conditions) != written:
        raise _Inexpressible
    return tuple(conditions)


def _comparison(test: Node) -> Condition | None:
    comparison = test.value if test.kind == "call" else test.kind
    if test.kind == "!" and test.parts[0].kind == "in":
        comparison, test = "!in", test.parts[0]
    if len(test.parts) != 2 or test.parts[1].source == "null" or test.parts[0].kind == "literal":
        return None
    subject, value = test.parts[0], _value(test.parts[1])
    converts = subject.kind == "call" and subject.value == "double" and len(subject.parts) == 1
    if isinstance(value, tuple):
        fits = comparison in ("in", "!in")
    else:
        methods = TEXT_METHODS if isinstance(value, str) else ()
        fits = comparison in (*COMPARISONS_FOR["number"], *methods)
    argument = _argument(subject.parts[0] if converts else subject)
    return Condition(argument, comparison, value, converts=converts) if fits else None


def _value(node: Node) -> Value:
    if node.kind == "list" and node.parts:
        texts = [each.value for each in node.parts if each.kind == "literal"]
        if len(texts) == len(node.parts) and all(map(_fits_a_field, texts)):
            return tuple(texts)
    elif node.kind == "literal" and type(node.value) in (int, float):
        return Decimal(str(node.value))
    elif node.kind == "literal" and (isinstance(node.value, bool) or _fits_a_field(node.value)):
        value: Value = node.value
        return value
    raise _Inexpressible


def _fits_a_field(text: object) -> bool:
    """A form drops the spaces around a text, and a field holds one line."""
    return isinstance(text, str) and text.splitlines() == [text.strip()]


def _argument(node: Node) -> ArgumentPath:
    if len(node.path) < 2 or node.path[0] != "args":
        raise _Inexpressible
    return node.path[1:]


def _tree(source: str) -> Node:
    if (tree := parse_tree(source)) is None:
        raise _Inexpressible
    return tree


def _shapes(conditions: Sequence[Condition]) -> set[Hashable]:
    return {_shape(_tree(test)) for test in tests_of(conditions)}


def _shape(node: Node) -> Hashable:
    """Equal for expressions that differ only in spacing, quotes and brackets."""
    return node.kind, node.value, tuple(map(_shape, node.parts))
