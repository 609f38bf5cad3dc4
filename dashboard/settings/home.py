"""The folder that holds the SQLite database and the generated secret key."""

import os
from pathlib import Path

HARNESSWEAVER_HOME = Path(os.environ.get("HARNESSWEAVER_HOME") or ".harnessweaver").resolve()
