"""The folder that holds the SQLite database and the generated secret key."""

import os
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

HARNESSWEAVER_HOME = (
    Path(os.environ.get("HARNESSWEAVER_HOME") or ".harnessweaver").expanduser().resolve()
)


def ensure_home() -> Path:
    """Create the folder, for its owner's eyes only, if it is missing."""
    try:
        HARNESSWEAVER_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(
            f"Can't create the folder {HARNESSWEAVER_HOME} ({error.strerror}). "
            "Set HARNESSWEAVER_HOME to a folder that you can write to."
        ) from None
    return HARNESSWEAVER_HOME
