import json

import pytest

from tests.support.commands import run_cli
from tests.support.payapp import write_pay_app


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_pay_app(tmp_path)


CASES = """\
cases:
  - {id: small, tool: pay, args: {usd: 20}, principal: zoë, expect: allow}
  - {id: large, tool: pay, args: {usd: 500}, expect: require_approval, approver_role: lead}
  - {id: text, tool: pay, args: {usd: "500"}, expect: block, code: schema_invalid, step: 2}
  - {id: new, tool: pay, args: {usd: 1}, principal: {roles: [intern]}, task: answer, expect: block}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_passing_cases_exit_0_and_run_no_tool(app, encoding):
    (app / "cases.yaml").write_text(CASES, encoding=encoding, newline="\r\n")
    done = run_cli("policy", "test", "cases.yaml")
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, "4 passed, 0 failed")
    assert not (app / "ledger").exists()


def test_a_failing_case_exits_1_with_its_line_and_the_governors_reason(app):
    (app / "cases.yaml").write_text(CASES.replace("usd: 20", "usd: 2000").replace("lead", "cfo"))
    done = run_cli("policy", "test", "harness.yaml", "cases.yaml")
    assert done.exit_code == 1
    assert "cases.yaml:2: expected decision allow, got block" in done.stdout
    assert "Over the cap" in done.stdout
    assert "expected approver_role cfo, got lead" in done.stdout
    report = json.loads(run_cli("policy", "test", "cases.yaml", "--json").stdout)
    assert [case["passed"] for case in report["cases"]] == [False, False, True, True]


@pytest.mark.parametrize(
    ("cases", "said"),
    [
        ("", "no case to test"),
        (CASES.replace("expect: allow", "expect: deny"), "cases.yaml:2"),
        (CASES.replace("approver_role", "aprover_role"), "approver_role"),
        (CASES.replace("id: large", "id: small"), "is repeated"),
        (CASES.replace("task: answer", "task: other"), "cases.yaml:5"),
        ("- {tool: pay, expect: maybe}", "cases.yaml:1"),
    ],
)
def test_a_bad_file_exits_2_with_the_place(app, cases, said):
    (app / "cases.yaml").write_text(cases)
    done = run_cli("policy", "test", "cases.yaml")
    assert done.exit_code == 2
    assert said in done.stderr


def test_the_spec_may_come_first_and_the_cases_as_an_option(app):
    (app / "cases.yaml").write_text(CASES)
    (app / "harness.yaml").rename(app / "desk.yaml")
    done = run_cli("policy", "test", "desk.yaml", "--cases", "cases.yaml")
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, "4 passed, 0 failed")
