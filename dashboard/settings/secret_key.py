"""The generated secret key. Settings import this module, so it must not need them."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured


def read_secret_key(path: Path) -> str:
    """Generate the key on first use. Processes that start together end up with the same one."""
    try:
        if not path.exists():
            _generate(path)
        key = path.read_text(encoding="ascii", errors="replace").strip()
    except OSError as error:
        raise ImproperlyConfigured(
            f"The secret key can't be kept in {path}: {error.strerror}. Point HARNESSWEAVER_HOME "
            "at a folder that you can write to, or set HARNESSWEAVER_SECRET_KEY."
        ) from None
    if not key:
        raise ImproperlyConfigured(f"{path} is empty. Delete it, and a new key is generated.")
    return key


def _generate(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The draft has mode 600. Linking it publishes a whole key or, if another came first, nothing.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(f"{secrets.token_urlsafe(50)}\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)
