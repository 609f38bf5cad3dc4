import pytest

from tests.support.commands import run_cli

TESTS = """
import os

def test_offline():
    assert os.environ["HARNESSWEAVER_TEST_MODE"] == "1"

def test_failing():
    assert False
"""


@pytest.mark.slow
def test_pytest_runs_in_test_mode_and_gives_its_exit_code(tmp_path, monkeypatch, capfd):
    (tmp_path / "test_app.py").write_text(TESTS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    assert run_cli("test", "test_app.py", "-q").exit_code == 1
    assert "1 failed, 1 passed" in capfd.readouterr().out
