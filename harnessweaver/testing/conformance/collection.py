"""Turns the checks into pytest items. Loaded only with `--harnessweaver-conformance`."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pytest

from harnessweaver.contract.errors import SpecError
from harnessweaver.testing.conformance.subject import Check, NotChecked, Subject, find_plugin
from harnessweaver.testing.conformance.suite import checks_for, run_check

_NAME = "conformance"


class Conformance:
    def __init__(self, config: pytest.Config, targets: list[str]) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="harnessweaver-conformance-"))
        config.add_cleanup(lambda: shutil.rmtree(self._scratch, ignore_errors=True))
        self._subjects = [s for target in dict.fromkeys(targets) for s in self._subjects_of(target)]
        # The folder's own tests run as well only where they are named.
        if config.args_source is not pytest.Config.ArgsSource.ARGS:
            config.args = []

    def _subjects_of(self, target: str) -> Iterator[Subject]:
        try:
            plugin = find_plugin(target)
            contributions = plugin.contributions()
        except (SpecError, TypeError, ValueError, ImportError) as error:
            raise pytest.UsageError(f"--harnessweaver-conformance: {error}") from None
        for contribution in contributions:
            yield Subject(target, plugin, contribution, Path(tempfile.mkdtemp(dir=self._scratch)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        checks = _Checks.from_parent(session, name=_NAME, nodeid=_NAME, subjects=self._subjects)
        items.extend(session.genitems(checks))


class _Checks(pytest.Collector):
    def __init__(self, *, subjects: list[Subject], **node: Any) -> None:
        super().__init__(**node)
        self._subjects = subjects

    def collect(self) -> Iterator[pytest.Item]:
        # In a Django project, pytest-django bars every database but its own test one.
        is_barred = self.config.pluginmanager.has_plugin("django") and os.environ.get(
            "DJANGO_SETTINGS_MODULE"
        )
        for subject in self._subjects:
            for check in checks_for(subject):
                test = self._test(check, subject)
                if is_barred and subject.plugin.namespace == "django":
                    test = pytest.mark.django_db(transaction=True)(test)
                name = f"{check.__name__}[{subject.kind}-{subject.name}]"
                yield _Item.from_parent(self, name=name, callobj=test)

    def _test(self, check: Check, subject: Subject) -> Callable[[], None]:
        live = self.config.getoption("harnessweaver_live")
        # Keeps the checks' rows out of the default database of a real installation.
        home = {"HARNESSWEAVER_HOME": str(subject.folder.parent / "home")}

        def test() -> None:
            try:
                with patch.dict(os.environ, home):
                    asyncio.run(run_check(check, subject, live=live))
            except NotChecked as reason:
                pytest.skip(f"{subject.name}: {reason}")

        return test


class _Item(pytest.Function):
    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, AssertionError) and str(excinfo.value):
            return str(excinfo.value)
        # The frames above the check are pytest's and asyncio's own.
        excinfo.traceback = excinfo.traceback.cut(path=Path(__file__).with_name("suite.py"))
        return excinfo.getrepr(style="short", tbfilter=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
