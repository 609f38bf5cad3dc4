import sys

import pytest

from harnessweaver.cli.main import main


def test_on_windows_it_fails_with_one_sentence(monkeypatch, capsys):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="2"):  # noqa: PT012
        patch.setattr(sys, "platform", "win32")
        main(["serve"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "doesn't run on Windows" in line
