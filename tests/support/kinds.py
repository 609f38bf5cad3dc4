"""Sorts tests into kinds by what it uses, so that nobody has to keep a list."""

import sys
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import FunctionType, ModuleType

_OPTIONAL_MARKERS = {"optional", "browser", "live", "postgres"}
_OPTIONAL_FIXTURES = {"browser", "postgres"}
_OPTIONAL_MODULES = (
    "tests.support.needs",
    "tests.support.publicdata",
    "harnessweaver.providers.onnx",
    "harnessweaver.providers.presidio",
)
_TESTS = Path(__file__).parents[1]
_SHARED = Path(__file__).parents[3] / "shared"
_SLOW_MARKERS = {"slow", "django_db"}
_SLOW_FIXTURES = {"db", "transactional_db"}
_SLOW_MODULES = ("subprocess", "multiprocessing")
# What these packages import counts as imported by the test that uses them.
_HELPER_PACKAGES = ("tests.", "benchmarks.")


def kind_of(item):
    """`optional` if it touches a part that a machine may lack, `slow` if it needs a database or
    another process, and otherwise `quick`."""
    markers = {marker.name for marker in item.iter_markers()}
    fixtures = set(item.fixturenames)
    modules = _modules_used_by(item.module)
    if markers & _OPTIONAL_MARKERS or fixtures & _OPTIONAL_FIXTURES:
        return "optional"
    if any(name.startswith(_OPTIONAL_MODULES) for name in modules):
        return "optional"
    if markers & _SLOW_MARKERS or fixtures & _SLOW_FIXTURES:
        return "slow"
    modules = modules.union(*map(_modules_used_by, _conftests_used_by(item)))
    return "slow" if any(name.startswith(_SLOW_MODULES) for name in modules) else "quick"


def _conftests_used_by(item):
    """Those below the top one that give the test a fixture, which may start a server."""
    for folder in takewhile(lambda folder: folder != _TESTS, item.path.parents):
        conftest = item.config.pluginmanager.get_plugin(str(folder / "conftest.py"))
        if conftest and not vars(conftest).keys().isdisjoint(item.fixturenames):
            yield conftest


@cache
def _modules_used_by(module):
    found, unread = set(), [module] if module else []
    while unread:
        for value in list(vars(unread.pop()).values()):
            name = _home_of(value)
            if name not in found:
                found.add(name)
                if name.startswith(_HELPER_PACKAGES) and name in sys.modules:
                    unread.append(sys.modules[name])
    return found


def _home_of(value):
    # By its type, since asking a lazy object for anything would load it.
    if issubclass(type(value), ModuleType):
        return value.__name__
    if issubclass(type(value), Path) and value.is_relative_to(_SHARED):
        return "tests.support.publicdata"
    is_definition = issubclass(type(value), type | FunctionType)
    return (value.__module__ or "") if is_definition else ""
