"""examples/gateway, whose script itself checks that each client waits and then pays once."""

import os
import subprocess
import sys

import pytest

from tests.support.clients import need_clients
from tests.support.server import REPO

pytestmark = [pytest.mark.live, pytest.mark.only_on("sqlite")]


@pytest.mark.timeout(600)
def test_three_clients_go_through_an_approval():
    if not (url := os.environ.get("HARNESSWEAVER_LIVE_RESPONSES_URL")):
        pytest.skip("No live model: set HARNESSWEAVER_LIVE_RESPONSES_URL (see docs/models.md).")
    options = ["--model", os.environ["HARNESSWEAVER_LIVE_MODEL"], "--scratch", need_clients()]
    done = subprocess.run(
        [sys.executable, REPO / "examples/gateway/run.py", url, *options],
        env={**os.environ, "OPENAI_API_KEY": os.environ.get("HARNESSWEAVER_LIVE_KEY") or "none"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout.count("approved, and")) == (0, 3), done.stderr
