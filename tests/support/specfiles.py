"""Writes an app's files, for tests of loading."""

import json
import re
from pathlib import Path
from textwrap import dedent

import pytest

from harnessweaver.errors import SpecError
from harnessweaver.spec import load_spec

DOCS = Path(__file__).parents[2] / "docs"


def write_files(folder, files):
    """Text is dedented, bytes are kept, and anything else is written as JSON, which is YAML."""
    for name, content in files.items():
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        if isinstance(content, str):
            content = dedent(content).lstrip("\n").encode()
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def load_files(folder, spec, files=None, **options):
    write_files(folder, {"harness.yaml": spec, **(files or {})})
    return load_spec(folder / "harness.yaml", **options)


def refusal_of(folder, spec, files=None, kind=SpecError, **options):
    """The message that refuses these files, with the folder left out of its paths."""
    with pytest.raises(kind) as caught:
        load_files(folder, spec, files, **options)
    return caught.value.message.replace(f"{folder}/", "")


def install(folder, monkeypatch, distribution, entry_points, files):
    """Lays a distribution out as an installer would, on this test's import path."""
    listed = "\n".join(f"{name} = {value}" for name, value in entry_points.items())
    info = f"{distribution}-1.0.dist-info"
    metadata = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n",
        f"{info}/entry_points.txt": f"[harnessweaver.plugins]\n{listed}\n",
    }
    monkeypatch.syspath_prepend(write_files(folder, files | metadata))


def write_examples(page, folder):
    """Each code block that starts with a file's name becomes that file."""
    blocks = re.findall(r"```\w+\n# (\S+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    return write_files(folder, dict(blocks)) / "harness.yaml"
