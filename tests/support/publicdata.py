"""Public data sets, which live beside the repository and are never copied into it."""

from pathlib import Path

import pytest

_FOLDER = Path(__file__).parents[3] / "shared" / "data"


def public_data(name):
    path = _FOLDER / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path
