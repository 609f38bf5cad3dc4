"""The files of one app, each read once, so that every tenant's spec is built from the same ones."""

import glob
from pathlib import Path

from harnessweaver.support.textfiles import read_text
from harnessweaver.support.yamlfiles import Document, read_yaml


class Files:
    def __init__(self) -> None:
        self._documents: dict[Path, Document] = {}
        self._texts: dict[Path, str] = {}
        self._matches: dict[tuple[Path, str], list[Path]] = {}

    def document(self, path: Path) -> Document:
        if path not in self._documents:
            self._documents[path] = read_yaml(path)
        return self._documents[path]

    def text(self, path: Path) -> str:
        if path not in self._texts:
            self._texts[path] = read_text(path)
        return self._texts[path]

    def matching(self, folder: Path, pattern: str) -> list[Path]:
        """The files that a glob finds from `folder`, in order."""
        if (folder, pattern) not in self._matches:
            # Unlike Path.glob, this takes absolute patterns and skips editors' hidden files.
            names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
            self._matches[folder, pattern] = [folder / name for name in sorted(names)]
        return self._matches[folder, pattern]

    def exists(self, path: Path) -> bool:
        return bool(self.matching(path.parent, glob.escape(path.name)))
