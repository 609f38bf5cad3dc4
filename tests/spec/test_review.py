"""Rules that load, and don't do what their author meant."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import harnessweaver
from harnessweaver.cli.spec import command
from harnessweaver.spec import load_spec, spec_from_mapping
from harnessweaver.support.cel_tree import parse_tree

DESK = Path(__file__).parents[1] / "support" / "rules_desk"
REFUND = "tool.name == 'refund' && "


def warnings(rules=(), totals=()):
    app = {
        "tools": {"manifests": ["*.tool.yaml"], "totals": list(totals)},
        "policy": {"rules": [{"effect": "deny", **rule} for rule in rules]},
        "tasks": {"support": {}},
    }
    return [each.message for each in spec_from_mapping(app, base_dir=DESK).warnings]


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("tool.name == 'Refund' && args.amount_usd > 50", "called Refund. Did you mean refund?"),
        ('"Look up" == tool["name"]', "No tool is called Look up. Did you mean look_up?"),
        ("tool.name in ['refund', 'wire']", "called wire. Choose among: look_up and refund."),
        ("tool == 'refund'", "Write tool.name."),
        ("tool.nmae == 'refund'", "A tool has no nmae. Did you mean name?"),
        ("tool.risk == 'High'", "tool.risk is never High. Did you mean high?"),
        ("task.name == 'Support'", "No task is called Support. Did you mean support?"),
        (REFUND + "args.amount > 50", "no argument called amount. Did you mean amount_usd?"),
        (REFUND + "args.address.county == 'DE'", "address.county. Did you mean country?"),
        (REFUND + "has(args.urgnt) && args.urgnt", "called urgnt. Did you mean urgent?"),
        (REFUND + "has(args.urgnt) && has(args.urgnt)", "called urgnt. Did you mean urgent?"),
        (REFUND + "args.amount_usd > '50'", "is a number, and this compares it with text."),
        (REFUND + "7781 == args.order_id", "order_id is text, and this compares it with a number"),
        (REFUND + "args.order_id > 5", "write double(args.order_id)"),
        (REFUND + "args.amount_usd in [5, '50']", "compares it with text"),
        (REFUND + "args.urgent == 'true'", "Write true or false without quotes."),
        (REFUND + "args.method == 'Card'", "method is never Card. Did you mean card?"),
        ("args.amount_usd > 50", "names no tool, so it would refuse every call to look_up"),
        ("args.amount_usd > 50 // tool.name == 'refund'", "names no tool"),
        ("args.sum > 50", "No tool has an argument called sum."),
        ("tool.name == 'refund' || args.amount_usd > 50", "look_up has no argument called"),
        ("tool.name in ['refund', 'look_up'] && args.urgent", "refuse every call to look_up"),
        (REFUND + "tool.name == 'look_up'", "No call of any tool fits this rule"),
    ],
)
def test_a_mistake_is_said_once_with_a_suggestion(when, said):
    [warning] = warnings([{"when": when}])
    assert said in warning


@pytest.mark.parametrize(
    "when",
    [
        REFUND + "args.amount_usd > 50",
        "args.amount_usd > -5.5e1 && tool.name == 'refund'",
        "!(tool.name != 'refund' || args.amount_usd <= 50)",
        "tool.name == 'refund' ? args.amount_usd > 50 : args.order_id == 'A'",
        "tool.side_effect == 'write_external' && args['cost-centre'] == r'\\d'",
        "tool.name.startsWith('ref') && args.fee_usd == '5' && args.fee_usd != null",
        "has(args.amount_usd) && args.amount_usd > 50",
        "'amount_usd' in args && args.amount_usd > 50",
        "args.order_id == \"tool.name == 'Refund' && args.sum > 5\"",
        REFUND + "double(args.order_id) > 5 && {'a': [1, 2,]}.a.exists(n, n > 1 && n < 3)",
        "[{'x': 1}].exists(args, args.x == 1)",
        "'anything' in principal.roles",
    ],
)
def test_a_sound_rule_gets_no_warning(when):
    assert parse_tree(when) is not None
    assert warnings([{"when": when}]) == []


def test_a_rule_that_allows_stops_nothing_where_it_cannot_be_evaluated():
    assert warnings([{"when": "args.amount_usd < 5", "effect": "allow"}]) == []


def test_a_rule_for_the_start_of_a_run_has_no_call_to_read():
    [warning] = warnings([{"when": "args.amount_usd > 5", "hook": "run.start"}])
    assert "there is no args yet" in warning


def test_stages_and_totals_are_checked_against_their_own_tools():
    stages = [{"when": "args.amount_usd > 5"}, {"when": "args.amount > 5"}]
    rule = {"when": "tool.name == 'refund'", "effect": "require_approval", "stages": stages}
    total = {"tools": ["refund", "look_up"], "per": "day", "max": 5}
    totals = [
        total | {"sum": "args.amount_usd"},
        total | {"tools": ["refund"], "sum": "args.urgent"},
    ]
    first, second, third = warnings([rule], totals)
    assert "refund has no argument called amount." in first
    assert "would refuse every call to look_up" in second
    assert "urgent is not a number" in third


def test_values_without_effect_are_pointed_out():
    when = "tool.name == 'refund'"
    rules = [{"id": "no", "when": when, "quorum": 2}, {"when": when, "effect": "require_approval"}]
    total = {"tools": ["refund"], "per": "day"}
    first, second, third = warnings(rules, [total | {"id": "few", "max": 5}, total | {"max": 9}])
    assert "nobody is asked when the effect is deny" in first
    assert "the rule no refuses the same calls" in second
    assert "the total few already refuses calls above 5" in third


def test_spec_validate_warns_by_file_and_line_and_the_spec_stays_valid(tmp_path):
    app = shutil.copytree(DESK, tmp_path / "desk")
    with (app / "refund.tool.yaml").open("a") as manifest:
        manifest.write("  approval: {when: args.amount > 50}\n")
    with (app / "harness.yaml").open("a") as spec:
        spec.write("policy:\n  rules:\n    - {when: \"tool.name == 'Refund'\", effect: deny}\n")
    result = CliRunner().invoke(command, ["validate", str(app)])
    assert result.exit_code == 0
    assert "harness.yaml:14: " in result.stderr
    assert "No tool is called Refund. Did you mean refund?" in result.stderr
    assert "refund.tool.yaml:20: spec.approval.when: refund has no argument" in result.stderr


@pytest.mark.parametrize(
    "spec", sorted((Path(harnessweaver.__file__).parent / "starters").glob("*/harness.yaml"))
)
def test_the_starters_rules_are_sound(spec):
    assert load_spec(spec).warnings == ()


@pytest.mark.parametrize("source", ["a +", "a.?b", "(" * 400 + "a" + ")" * 400, "", "f(a", "'a"])
def test_what_has_no_tree_is_left_unchecked(source):
    assert parse_tree(source) is None
