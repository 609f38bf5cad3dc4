"""Adds `--harnessweaver-conformance` to pytest. Every pytest run loads this, so it stays light."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harnessweaver")
    group.addoption(
        "--harnessweaver-conformance",
        action="append",
        default=[],
        metavar="NAMESPACE",
        help="Check a plugin against its ports: an installed namespace, or module:attribute.",
    )
    group.addoption(
        "--harnessweaver-live",
        action="store_true",
        help="Let providers call out during those checks, with the settings of their samples.",
    )


def pytest_configure(config: pytest.Config) -> None:
    if targets := config.getoption("harnessweaver_conformance"):
        from harnessweaver.testing.conformance.collection import Conformance

        config.pluginmanager.register(Conformance(config, targets))
