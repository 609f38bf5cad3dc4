import json
import os
import subprocess
import sys
import tomllib

import pytest

from tests.support.commands import run_cli
from tests.support.modelserver import ModelServer, Raw, Says, forget_real_endpoints
from tests.support.specfiles import install, write_files


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    files = {
        "harness.yaml": """
            metadata: {name: desk}
            extends: [house.yaml]
            models: scripted
            budgets: {per_run: {max_usd: 2}}
            tasks: {answer: {output: str, guardrails: {input: [secrets.scan]}}}
            """,
        "house.yaml": """
            guardrails: {input: [{id: pii, use: pii.regex}]}
            locks: ["guardrails.input[pii]"]
            bounds: {budgets.per_run.max_usd: {max: 5}}
            """,
        "harness.prod.yaml": "models: {provider: openai.chat, api_key_env: DESK_KEY}",
        "harness.bad.yaml": "# A typo\nbudgets: {per_run: {max_us: 1}}",
    }
    monkeypatch.chdir(write_files(tmp_path, files))


def report(*arguments):
    return json.loads(run_cli(*arguments, "--json").stdout)


def test_validate_exits_0_1_or_2():
    good, bad = run_cli("spec", "validate"), run_cli("spec", "validate", "-e", "bad")
    assert (good.exit_code, good.output) == (0, "harness.yaml is valid, at level L1.\n")
    assert bad.exit_code == 1
    assert "harness.bad.yaml:2: budgets.per_run.max_us: unknown key" in bad.output
    assert run_cli("spec", "validate", "absent.yaml").exit_code == 2
    (error,) = report("spec", "validate", "-e", "bad")["errors"]
    assert (error["file"], error["line"]) == ("harness.bad.yaml", 2)


def test_explain_shows_origins_locks_and_bounds():
    lines = [" ".join(line.split()) for line in run_cli("spec", "explain").output.splitlines()]
    assert "L2 needs a policy rule." in lines
    assert "budgets.per_run.max_usd: 2.0 # harness.yaml:4; house.yaml:3 allows at most 5" in lines
    assert 'guardrails.input[pii].mode: "enforce" # default; locked by house.yaml:2' in lines
    settings = {each["path"]: each for each in report("spec", "explain", "-e", "prod")["settings"]}
    assert settings["models.provider"]["origin"]["layer"] == "overlay"


def test_diff_compares_an_overlay_or_two_specs(tmp_path):
    assert run_cli("spec", "diff", "-e", "prod").output.splitlines() == [
        'models.provider: "scripted" -> "openai.chat"  # harness.prod.yaml:1',
        'models.api_key_env: unset -> "DESK_KEY"  # harness.prod.yaml:1',
    ]
    assert run_cli("spec", "diff", ".", "harness.yaml", "--exit-code").exit_code == 0
    write_files(tmp_path, {"other.yaml": "metadata: {name: desk}"})
    assert run_cli("spec", "diff", ".", "other.yaml", "--exit-code").exit_code == 1
    paths = {each["path"] for each in report("spec", "diff", ".", "other.yaml")["differences"]}
    assert {"level", "lock on guardrails.input[pii]", "tasks.answer.output"} <= paths
    assert run_cli("spec", "diff").exit_code == 2


def test_hooks_lists_a_task_s_controls_in_order():
    assert report("hooks", "--task", "answer")["input.before"] == [
        {"source": "guardrails.input[pii]", "band": "baseline", "fail_mode": "closed"},
        {"source": "guardrails.input[secrets.scan#0]", "band": "task", "fail_mode": "closed"},
    ]
    assert (
        "input.before\n  guardrails.input[pii]  baseline  fails closed" in run_cli("hooks").output
    )
    unknown = run_cli("hooks", "--task", "answr")
    assert (unknown.exit_code, "'answer'" in unknown.output) == (2, True)


def test_doctor_fails_for_a_missing_key_and_never_prints_one(monkeypatch):
    missing = run_cli("doctor", "-e", "prod")
    assert missing.exit_code == 1
    assert "models: Set the environment variable DESK_KEY." in missing.output
    monkeypatch.setenv("DESK_KEY", "CANARY")
    ready = run_cli("doctor", "-e", "prod")
    assert (ready.exit_code, "CANARY" in ready.output) == (0, False)
    assert report("doctor", "-e", "bad")["passed"] is False


def test_doctor_calls_the_model_only_when_asked(tmp_path, monkeypatch):
    forget_real_endpoints(monkeypatch)
    retired = Raw({"error": {"code": "model_not_found"}}, 404)
    with ModelServer(retired, Says("O", cut_off=True)) as server:
        spec = tmp_path / "real.yaml"
        models = server.models("responses", default="main", aliases={"main": "gpt-5-mini"})
        spec.write_text(json.dumps({"models": models}))
        assert (run_cli("doctor", str(spec)).exit_code, server.requests) == (0, [])
        refused, answered = (run_cli("doctor", str(spec), "--call") for _ in range(2))
    assert (refused.exit_code, answered.exit_code) == (1, 0)
    assert "does not know the model 'gpt-5-mini'" in refused.output
    assert "gpt-5-mini answered a real call" in answered.output
    assert [request.body["max_output_tokens"] for request in server.requests] == [16, 16]


def test_doctor_warns_of_unsigned_webhooks(tmp_path, monkeypatch):
    spec = tmp_path / "hooked.yaml"
    spec.write_text("approvals: {use: webhook, url: 'https://hooks.example/a'}")
    monkeypatch.delenv("HARNESSWEAVER_WEBHOOK_SECRET", raising=False)
    assert "approvals: Webhooks go out unsigned" in run_cli("doctor", str(spec)).output
    monkeypatch.setenv("HARNESSWEAVER_WEBHOOK_SECRET", "whsec_YQ==")
    assert "unsigned" not in run_cli("doctor", str(spec)).output


def test_a_broken_plugin_is_listed_and_harms_nothing(tmp_path, monkeypatch):
    install(tmp_path / "site", monkeypatch, "faulty", {"faulty": "no_such_module:plugin"}, {})
    plugins = {each["namespace"]: each for each in report("plugin", "list")}
    assert "No module named" in plugins["faulty"]["error"]
    assert "pii.regex" in plugins["harnessweaver"]["offers"]["Guardrail"]
    for arguments in (["plugin", "list"], ["doctor"], ["spec", "validate"]):
        assert run_cli(*arguments).exit_code == 0


def test_a_new_plugin_passes_its_own_tests_and_the_conformance_suite(tmp_path, monkeypatch):
    assert run_cli("plugin", "new", "acme-words").exit_code == 0
    folder = tmp_path / "acme-words"
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    points = project["entry-points"]["harnessweaver.plugins"]
    install(folder, monkeypatch, "acme_words", points, {})
    environment = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    pytest_run = [sys.executable, "-m", "pytest", "-v", "-p", "harnessweaver.testing.pytest_plugin"]
    result = subprocess.run(
        [*pytest_run, "tests", "--harnessweaver-conformance=acme_words"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    assert "test_other_answers_pass PASSED" in result.stdout
    assert "acme_words.banned_words" in result.stdout


@pytest.mark.parametrize("name", ["pii", "openai", "Acme", "taken"])
def test_a_new_plugin_overwrites_and_shadows_nothing(tmp_path, name):
    write_files(tmp_path, {"taken/README.md": "Mine"})
    assert run_cli("plugin", "new", name).exit_code == 2
    assert [path.name for path in tmp_path.glob("*/*")] == ["README.md"]
