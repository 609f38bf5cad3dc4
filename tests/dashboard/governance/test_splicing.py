"""One entry of a YAML text changes, however the text is laid out."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.governance.builder.rules import Condition, Rule
from dashboard.governance.builder.splicing import entries_in, spliced
from dashboard.governance.builder.writing import RULES, entry_of
from harnessweaver.errors import ValidationFailed
from harnessweaver.support.expressions import POLICY_VARIABLES, Expression
from harnessweaver.support.yamlfiles import parse_yaml

FIRST, SECOND = {"id": "a", "stages": [{"when": "x # y"}]}, {"id": "b", "tools": ["pay"]}


def rules_in(text):
    return entries_in(parse_yaml(text, "").value, RULES)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only a comment",
        "---\n# 😀 first\n",
        "{}",
        "policy:\n",
        "policy:  # Soon.\nbudgets: {}\n",
        "policy: {}\n",
        "policy:\n  rules: []  # None yet.\n",
        "policy:\n  rules:\n    # - {id: old}\ntools:\n",
        "policy:\n    use: cel_lite\n# Next.\ntools: {}\n",
        "\ufeffpolicy:\r\n  rules:\r\n  - id: x # One.\r\n",
        "policy:\n  rules:\n    -\n      id: x\n      when: |\n        a\n        b\n\n# End.\n",
        "policy:\n  rules:\n    - id: 😀\n      reason:\nbudgets:\n  per_run:\n",
        "policy: {rules: [{id: x}, {id: y},]}  # Flow.",
        '{"policy": {"rules": []}, "tools": {}}',
    ],
)
def test_entries_come_and_go_and_comments_stay(text):
    before, count = rules_in(text), len(rules_in(text))
    added = spliced(text, RULES, None, FIRST)
    assert rules_in(added) == [*before, FIRST]
    replaced = spliced(added, RULES, count, SECOND)
    assert rules_in(replaced) == [*before, SECOND]
    removed = spliced(replaced, RULES, count, None)
    assert rules_in(removed) == before
    assert re.findall(r"#[^\r\n]*", removed) == re.findall(r"#[^\r\n]*", text)
    assert rules_in(spliced(added, RULES, 0, None)) == [*before, FIRST][1:]


def test_an_entry_that_another_copies_is_not_changed():
    text = "policy:\n  rules:\n    - &one {effect: deny}\n    - {<<: *one, id: b}\n"
    with pytest.raises(ValidationFailed, match="anchors"):
        spliced(text, RULES, 0, FIRST)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(st.sampled_from("'\"\\#:/ {}rb\n") | st.characters(codec="utf-8", min_codepoint=1)))
def test_any_text_is_written_as_itself(typed):
    rule = Rule("pay", (Condition((typed,), "==", typed),), reason=typed)
    [entry] = rules_in(spliced("", RULES, None, entry_of(rule)))
    when, tool = Expression(entry["when"], POLICY_VARIABLES), {"name": "pay"}
    answers = [when.evaluate({"tool": tool, "args": {typed: v}}) for v in (typed, typed + "x")]
    assert (answers, entry.get("reason", "")) == ([True, False], typed)
