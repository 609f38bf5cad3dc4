import json
from xml.etree.ElementTree import parse

import pytest

from tests.support.commands import run_cli
from tests.support.specfiles import write_files

SPEC = """\
models: {provider: scripted, replies: [{text: "Hello <there>\\e[2J"}]}
state: {use: sqlite}
guardrails:
  input: [{id: legal, use: regex.deny, patterns: [lawyer], mode: log_only}]
evals: {chat: ["evals/*"], online: {sample_rate: 1, graders: [{contains: Hello}]}}
tasks: {chat: {}}
"""
SUITE = """\
suite: golden
graders: [contains]
thresholds: {pass_rate: 0.5}
cases:
  - {id: one, input: Hi, expect: Hello}
  - {id: two, input: Hi, expect: there}
"""
WORSE = SUITE.replace("there", "Bye")


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"harness.yaml": SPEC, "evals/golden.yaml": SUITE})
    return tmp_path


def test_a_regression_fails_within_the_threshold_until_it_is_accepted(app):
    assert run_cli("eval", "run", "harness.yaml", "--update-baseline").exit_code == 0
    assert (app / ".harness/baselines/chat.golden.json").exists()
    write_files(app, {"evals/golden.yaml": WORSE})
    result = run_cli("eval", "run", "--junit", "out/junit.xml")
    assert result.exit_code == 1
    assert "two (evals/golden.yaml:6), a regression" in result.stdout
    suite = parse(app / "out/junit.xml").getroot().find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "Hello <there>" in suite.find("testcase[@name='two']/failure[@type='regression']").text
    assert [run_cli("eval", "run", *more).exit_code for more in (["--update-baseline"], [])] == [
        0,
        0,
    ]


def test_a_missed_threshold_exits_1(app):
    write_files(app, {"other.csv": "id,input,expect\na,Hi,Bye\n"})
    result = run_cli("eval", "run", "--dataset", "other.csv", "--json")
    [suite] = json.loads(result.stdout)["suites"]
    assert (result.exit_code, suite["suite"], suite["pass_rate"]) == (1, "other", 0)


@pytest.mark.parametrize(
    ("files", "arguments", "said"),
    [
        ({"evals/z.jsonl": '{"id": 1}\n{"id": 1}'}, [], "evals/z.jsonl:2"),
        ({"evals/z.yaml": WORSE}, [], "is also the suite 'golden'"),
        ({".harness/baselines/chat.golden.json": "<<<<<<<"}, [], "--update-baseline"),
        ({"harness.yaml": "tasks: {chat: {}}"}, [], "lists no suite"),
        ({}, ["--suite", "goldn"], "Did you mean 'golden'"),
        ({}, ["-d", "gone.yaml"], "gone.yaml does not exist"),
    ],
)
def test_what_cannot_run_exits_2_before_any_case(app, files, arguments, said):
    write_files(app, files)
    result = run_cli("eval", "run", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert said in result.stderr


def test_a_missing_key_exits_2_and_leaves_the_baseline_alone(app, monkeypatch):
    monkeypatch.delenv("NO_SUCH_KEY", raising=False)
    model = "{provider: openai.chat, default: m, api_key_env: NO_SUCH_KEY}"
    write_files(app, {"harness.yaml": f"models: {model}\n" + SPEC.partition("\n")[2]})
    result = run_cli("eval", "run", "--update-baseline")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "NO_SUCH_KEY" in result.stderr
    assert not (app / ".harness/baselines").exists()


def test_a_suite_s_name_cannot_lead_out_of_the_baselines(app):
    write_files(app, {"evals/golden.yaml": SUITE.replace("golden", "/../../x")})
    run_cli("eval", "run", "--update-baseline")
    assert [path.parent.name for path in app.rglob("*.json")] == ["baselines"]


def test_the_report_shows_pass_rates_and_shadow_guards(app):
    assert "no online samples in the store sqlite" in run_cli("eval", "report").stderr
    run_cli("run", "chat", "Hi", "--tenant", "other")
    run_id = json.loads(run_cli("run", "chat", "My lawyer", "--json").stdout)["run_id"]
    shown = run_cli("eval", "report", "--days", "1").stdout
    assert "chat, contains: 2 of 2 passed" in shown
    assert f"would have fired on 1 of 2 runs (50.0%)\n  would block: {run_id}" in shown
    report = json.loads(run_cli("eval", "report", "--tenant", "other", "--json").stdout)
    assert (report["samples"], report["shadow_guards"][0]["fired"]) == (1, 0)


@pytest.mark.parametrize("name", ["agent", "chat", "extraction", "payables", "rag", "workflow"])
def test_each_starter_s_suite_passes(name, tmp_path):
    run_cli("init", tmp_path / "app", "--template", name)
    result = run_cli("eval", "run", tmp_path / "app")
    assert (result.exit_code, result.stdout[:4]) == (0, "PASS")
