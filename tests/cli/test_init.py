import subprocess
import sys

import pytest

from harnessweaver.cli.main import main
from harnessweaver.spec import load_spec
from harnessweaver.starters import STARTERS
from tests.support.commands import run_cli


def init(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["init", *map(str, arguments)])
    return ended.value.code


@pytest.mark.parametrize("template", STARTERS)
def test_a_starter_loads_for_every_vendor_and_passes_its_own_tests(template, tmp_path):
    folder = tmp_path / "my café"
    assert init(folder, "--template", template) == 0
    assert load_spec(folder, env="openai").models.provider == "openai.responses"
    assert load_spec(folder, env="anthropic").models.provider == "anthropic.messages"
    tested = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=folder,
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert tested.returncode == 0, tested.stdout + tested.stderr


def test_the_payables_starter_passes_its_policy_tests(tmp_path):
    init(tmp_path, "--template", "payables")
    result = run_cli("policy", "test", tmp_path, "--cases", tmp_path / "policy.test.yaml")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "8 passed, 0 failed")


def test_nothing_is_overwritten(tmp_path, capsys):
    (tmp_path / "harness.yaml").write_text("mine")
    assert init(tmp_path) == 2
    assert "harness.yaml already exists" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_unknown_template_names_the_nearest(tmp_path, capsys):
    assert init(tmp_path, "-t", "agnet") == 2
    assert "Did you mean 'agent'" in capsys.readouterr().err
