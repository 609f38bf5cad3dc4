"""`wait_for` starts a task of its own before Python 3.12. A run's journal mustn't show that."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.never_twice.shaped_runs import HANDLERS
from tests.support.needs import missing

TASKS = [handler.__name__ for handler in HANDLERS]


@pytest.fixture
def pythons():
    other = os.environ.get("HARNESSWEAVER_TEST_OTHER_PYTHON") or missing(
        "A second Python",
        "set HARNESSWEAVER_TEST_OTHER_PYTHON to one that has this project's dependencies",
    )
    is_newer = subprocess.run([other, "-c", "import sys; exit(sys.version_info < (3, 12))"])
    assert (is_newer.returncode == 0) != (sys.version_info >= (3, 12)), "Only one may be 3.11."
    return sys.executable, other


def ends_of(python, command, database):
    arguments = [python, "-m", "tests.never_twice.shaped_runs", command, database]
    return json.loads(subprocess.check_output(arguments, cwd=Path(__file__).parents[2]))


def journals_in(database):
    """The kind, fork and digest of each row. Calls are numbered as the loop happens to run them."""
    with closing(sqlite3.connect(database)) as connection:
        payloads = connection.execute("SELECT payload FROM checkpoints").fetchall()
    return {
        waiting["task"]: sorted(
            # The digests of `drawing` cover its random values.
            (kind, origin.split(" ")[:2], waiting["task"] == "drawing" or digest)
            for _, kind, digest, _, origin in waiting["resume"]["journal"]
        )
        for waiting in (json.loads(payload)["value"] for (payload,) in payloads)
    }


def test_two_pythons_write_the_same_journals_and_finish_each_others_runs(pythons, tmp_path):
    databases = [tmp_path / "one.sqlite3", tmp_path / "other.sqlite3"]
    for python, database in zip(pythons, databases, strict=True):
        assert ends_of(python, "start", database) == [["awaiting_approval", [20]]] * len(TASKS)
    one, other = map(journals_in, databases)
    assert (one, list(one)) == (other, TASKS)
    for python, database in zip(reversed(pythons), databases, strict=True):
        assert ends_of(python, "approve", database) == [["completed", [250]]] * len(TASKS)
