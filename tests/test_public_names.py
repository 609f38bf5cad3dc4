"""A name that is listed here is promised to every later release: add, but never remove."""

import ast
import importlib
import inspect
from pathlib import Path

import harnessweaver as hw

LISTED = Path(__file__).with_name("public_names.txt")
MODULES = ("", ".errors", ".kit", ".ports", ".providers.builtin", ".spec", ".testing", ".wire")


def public_surface():
    for suffix in MODULES:
        module = importlib.import_module(f"harnessweaver{suffix}")
        yield from (f"{module.__name__}.{name}" for name in module.__all__)
    for owner in (hw.Harness, hw.Session, hw.RunContext):
        for name, member in inspect.getmembers(owner):
            if not name.startswith("_"):
                parameters = inspect.signature(member).parameters if callable(member) else None
                arguments = "" if parameters is None else f"({', '.join(list(parameters)[1:])})"
                yield f"{owner.__name__}.{name}{arguments}"


def test_the_public_names_are_the_listed_ones():
    assert sorted(public_surface()) == LISTED.read_text().splitlines()


def test_providers_import_only_listed_names():
    """The import rules check which modules a provider imports, and this checks which names."""
    listed, used = set(LISTED.read_text().splitlines()), set()
    for path in (Path(hw.__file__).parent / "providers").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("harnessweaver"):
                used |= {f"{node.module}.{alias.name}" for alias in node.names}
    assert "harnessweaver.kit.Frozen" in used
    assert {name for name in used - listed if ".providers." not in name} == set()


def test_every_public_name_can_be_imported():
    for suffix in MODULES:
        module = importlib.import_module(f"harnessweaver{suffix}")
        assert [name for name in module.__all__ if not hasattr(module, name)] == []
