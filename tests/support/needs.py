"""Skips a test that lacks an optional part, and says how to get it."""

import os
import shutil

import pytest


def missing(what, how):
    message = f"{what} is missing: {how}"
    # `.ci/run` installs every part and sets this, so that a skip there can't pass for a success.
    if os.environ.get("HARNESSWEAVER_TEST_REQUIRE_ALL"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message, allow_module_level=True)


def need_program(name, how):
    """The path of a program on PATH, or where Debian puts daemons."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or missing(name, how)
