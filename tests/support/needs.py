"""Skips a test that lacks something, and says how to get it. In CI nothing may be missing."""

import os
import shutil

import pytest


def missing(what, how):
    message = f"{what} is missing: {how}"
    if os.environ.get("CI"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message, allow_module_level=True)


def need_program(name, how):
    """The path of a program on PATH."""
    return shutil.which(name) or missing(name, how)
