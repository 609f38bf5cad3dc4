import sys

import pytest

import harnessweaver as hw
from harnessweaver.engine import Runtime, report_blocking
from harnessweaver.engine.lifecycle.starting import Start
from harnessweaver.spec import spec_from_mapping


def interrupt():
    report_blocking(sys._getframe(1), 60, stop=True)


async def test_an_inline_blocker_fails_its_run_but_an_import_is_spared(tmp_path, monkeypatch):
    (tmp_path / "slow_import.py").write_text(f"import sys\nsys.modules[{__name__!r}].interrupt()")
    monkeypatch.syspath_prepend(tmp_path)
    runtime = Runtime(spec_from_mapping({}))

    async def block():
        async with runtime.inline(Start(None, None, "anonymous", "default")):
            __import__("slow_import")
            interrupt()

    with pytest.raises(hw.errors.InternalError, match=r"test_culprits\.py.*and was stopped"):
        await block()
    assert sys.modules.pop("slow_import")
