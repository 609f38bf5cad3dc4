import pytest

import harnessweaver as hw
from harnessweaver.providers.monty.sandbox import MontySandbox


def run(code, inputs=None, **limits):
    return MontySandbox().run(code, inputs or {}, hw.SandboxLimits(**limits))


async def test_it_returns_the_last_value_as_json_and_what_was_printed(capfd):
    result = await run("print('sum')\n{'total': sum(prices), 'pair': (1, 2)}", {"prices": [2, 3]})
    assert result == hw.SandboxResult(value={"total": 5, "pair": [1, 2]}, stdout="sum\n")
    assert capfd.readouterr().out == ""


async def test_an_error_is_returned_with_what_was_printed_before_it():
    result = await run("print('before')\n1 / 0")
    assert result.stdout == "before\n"
    assert result.error.startswith("ZeroDivisionError")


@pytest.mark.parametrize(
    ("code", "limits", "error"),
    [
        ("while True:\n    pass", {"timeout": "100ms"}, "TimeoutError"),
        ("import time\ntime.sleep(9)", {"timeout": "100ms"}, "TimeoutError"),
        ("len('x' * 200_000_000)", {}, "MemoryError"),
        ("while True:\n    print('x' * 99)", {"max_output_bytes": 1000}, "MemoryError"),
        ("'é' * 600", {"max_output_bytes": 1000}, "OutputError"),
        ("a = [1]\nfor _ in range(40):\n    a = [a, a]\na", {}, "Error"),
        ("def f():\n    return f()\nf()", {}, "RecursionError"),
    ],
)
async def test_limits_are_on(code, limits, error):
    result = await run(code, **limits)
    assert error in result.error
    assert result.value is None
    assert len(result.stdout) <= 1000


async def test_it_cannot_write_a_host_file(tmp_path):
    target = tmp_path / "written"
    result = await run("import pathlib\npathlib.Path(path).write_text('x')", {"path": str(target)})
    assert result.error
    assert not target.exists()


async def test_one_run_leaves_nothing_for_the_next():
    sandbox, limits = MontySandbox(), hw.SandboxLimits()
    await sandbox.run("left = 1", {}, limits)
    assert (await sandbox.run("left", {}, limits)).error.startswith("NameError")
