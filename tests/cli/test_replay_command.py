import json

import pytest

from tests.support.commands import run_cli
from tests.support.specfiles import write_files

SPEC = """\
extends: ["org://house@^1"]
models:
  provider: scripted
  rules:
    - {role: tool, reply: {text: Done.}}
    - {contains: small, reply: {tool_calls: [{name: pay, arguments: {usd: 5}}]}}
    - {contains: medium, reply: {tool_calls: [{name: pay, arguments: {usd: 50}}]}}
    - {contains: large, reply: {tool_calls: [{name: pay, arguments: {usd: 500}}]}}
state: {use: sqlite, record: true}
tools: {manifests: [pay.tool.yaml]}
tasks: {refund: {tools: [pay]}}
"""
TOOL = """\
apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: pay}
spec: {handler: "bank:pay", side_effect: write_external}
"""
RULES = """\
policy:
  rules:
    - {id: ask, when: "args.usd > 10", effect: require_approval}
    - {id: cap, when: "args.usd > 100", effect: deny}
"""
HOUSE = "metadata: {name: house, version: 1.0.0}\n"


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"harness.yaml": SPEC, "pay.tool.yaml": TOOL, ".harness/profiles/house.yaml": HOUSE}
    write_files(tmp_path, files | {"strict.yaml": RULES, "bank.py": "def pay(usd): return usd"})
    return tmp_path


def ran(text, *options):
    return json.loads(run_cli("run", "refund", text, "--json", *options).stdout)["run_id"]


def verdicts(*arguments):
    report = json.loads(run_cli("replay", "--json", *arguments).stdout)
    return {run["run_id"]: run["verdict"] for run in report["runs"]}


def test_one_run_is_shown_side_by_side(app):
    run_id = ran("large")
    assert run_cli("replay", "harness.yaml", run_id, "--check").exit_code == 0
    result = run_cli("replay", run_id, "--profile", "strict.yaml", "--check")
    [first] = [line for line in result.stdout.splitlines() if line.startswith("> pay")]
    assert (result.exit_code, first.partition("| ")[2]) == (1, "policy.rules[cap] blocks")


def test_a_profile_is_tried_on_the_last_runs(app):
    small, medium, large = ran("small"), ran("medium", "--tenant", "b"), ran("large")
    expected = {small: "same", medium: "needs_approval", large: "blocked"}
    assert verdicts("--last", 9, "--profile", "strict.yaml") == expected
    assert list(verdicts("--last", 1)) == [large]
    assert list(verdicts("--last", 9, "--tenant", "b")) == [medium]
    shown = run_cli("replay", "--last", 9, "--profile", "strict.yaml").stdout
    assert f"1 would now be blocked\n         {large}  policy.rules[cap] blocks" in shown


def test_a_change_in_the_spec_is_not_put_down_to_the_profile(app):
    medium, large = ran("medium"), ran("large")
    own = "policy: {rules: [{id: own, when: 'args.usd > 400', effect: deny}]}"
    write_files(app, {"harness.yaml": SPEC + own})
    expected = {medium: "needs_approval", large: "already"}
    assert verdicts("--last", 9, "--profile", "strict.yaml") == expected


def test_a_new_version_of_an_extended_profile_takes_its_place(app):
    write_files(app, {".harness/profiles/house.yaml": HOUSE + RULES})
    large = ran("large")
    write_files(app, {"next.yaml": HOUSE.replace("1.0.0", "1.1.0")})
    assert verdicts("--last", 9, "--profile", "next.yaml") == {large: "unknown"}
    write_files(app, {"next.yaml": HOUSE.replace("1.0.0", "2.0.0")})
    assert "would not use next.yaml" in run_cli("replay", large, "--profile", "next.yaml").stderr


def test_a_saved_case_is_checked_by_eval_run_and_never_overwritten(app):
    run_id = ran("small")
    saves = [run_cli("replay", run_id, "--save-case", "evals/case.yaml") for _ in range(2)]
    assert [save.exit_code for save in saves] == [0, 2]
    assert run_cli("eval", "run", "-d", "evals/case.yaml").exit_code == 0
    write_files(app, {"harness.yaml": SPEC + "policy: {default_effect: deny}"})
    assert run_cli("eval", "run", "-d", "evals/case.yaml").exit_code == 1


def test_mistakes_say_what_to_do(app):
    recorded = ran("small")
    write_files(app, {"bad.yaml": RULES.replace("deny", "dney")})
    assert "bad.yaml:4" in run_cli("replay", recorded, "--profile", "bad.yaml").stderr
    assert "--store django.store" in run_cli("replay", "run_nope").stderr
    assert "one RUN_ID, or --last N" in run_cli("replay").stderr
    write_files(app, {"harness.yaml": SPEC.replace("record: true", "path: other.db")})
    for arguments in ([ran("small")], ["--last", 5]):
        result = run_cli("replay", *arguments)
        assert (result.exit_code, "state.record: true" in result.stderr) == (2, True)
