"""Prompts: files such as `answer@1.md`, filled as `str.format_map` would."""

import glob
import re
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from harnessweaver.contract.errors import SpecError
from harnessweaver.spec.reading.files import Files
from harnessweaver.support.problems import Problem, refusal, suggest
from harnessweaver.support.textfiles import display_path

_TOKEN = re.compile(r"\{\{|\}\}|\{((?:[^{}\n]|\{\w+\})*)\}|[{}]")
_FIELD = re.compile(r"(?P<name>[^\W\d][\w -]*)(?:\.\w+|\[[^\]]+\])*(?:![rsa])?(?::.*)?")
_SUFFIXES = (".md", ".txt")
_LITERAL = "Write {{ and }} for a brace that is meant as text"


class Prompt:
    def __init__(self, text: str, file: str) -> None:
        self.text = text
        self.file = file
        # Each placeholder as written, with its variable and its line.
        self._fields: list[tuple[str, str, int]] = []
        line, counted = 1, 0
        for token in _TOKEN.finditer(text):
            line, counted = line + text.count("\n", counted, token.start()), token.start()
            if token[0] in ("{{", "}}"):
                continue
            if not (field := _FIELD.fullmatch(token[1] or "")):
                raise refusal([Problem(f"a stray brace: {token[0][:40]}. {_LITERAL}", file, line)])
            self._fields.append((token[0], field["name"], line))

    @property
    def variables(self) -> set[str]:
        return {name for _, name, _ in self._fields}

    def check_variables(self, known: Collection[str]) -> None:
        problems = [
            Problem(
                f"unknown variable {{{name}}}.{suggest(name, known)} {_LITERAL}", self.file, line
            )
            for _, name, line in self._fields
            if name not in known
        ]
        if problems:
            raise refusal(problems)

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            return self.text.format_map(variables)
        except (LookupError, AttributeError, TypeError, ValueError):
            raise refusal([self._unfillable(variables)]) from None

    def _unfillable(self, variables: Mapping[str, Any]) -> Problem:
        """The error for a prompt that can't be filled.

        It leaves out Python's own message and the keys that were given, since either could quote
        the user's input.
        """
        for written, name, line in self._fields:
            try:
                written.format_map(variables)
            except (LookupError, AttributeError, TypeError, ValueError):
                cause = "doesn't suit its value" if name in variables else "was given no value"
                return Problem(f"{written} {cause}. {_LITERAL}", self.file, line)
        return Problem(f"this prompt can't be filled. {_LITERAL}", self.file)


def read_prompt(reference: str, folder: Path, files: Files) -> Prompt:
    written = reference.strip().removeprefix("prompts/")
    relative = PurePosixPath(written.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or not written.isprintable():
        raise SpecError("A prompt is a reference such as answer@1, for prompts/answer@1.md.")
    stem = written.removesuffix(relative.suffix) if relative.suffix in _SUFFIXES else written
    name = glob.escape(stem)
    # A version means that file, or else its highest release. A bare name means the highest version.
    patterns = [name, f"{name}.[0-9]*"] if "@" in stem else [f"{name}@*", name]
    found = files.matching(folder, glob.escape(written)) if stem != written else []
    for pattern in patterns:
        found = found or _prompt_files(folder, pattern, files)
    if not found:
        others = [path.stem for path in _prompt_files(folder, "*", files)]
        missing = display_path(folder / f"{stem[:80]}.md")
        raise SpecError(f"The prompt {missing} does not exist.{suggest(stem, others)}")
    best = max(found, key=_precedence)
    return Prompt(files.text(best), display_path(best))


def _prompt_files(folder: Path, pattern: str, files: Files) -> list[Path]:
    return [path for suffix in _SUFFIXES for path in files.matching(folder, pattern + suffix)]


def _precedence(path: Path) -> tuple[list[int], bool, list[int]]:
    """By the numbers of the version. As in SemVer, 2.0.0-rc.1 comes before 2.0.0."""
    version = path.stem.rpartition("@")[2]
    release, prerelease = re.split(r"-(?=[A-Za-z])|$", version, maxsplit=1)
    return _numbers(release), not prerelease, _numbers(prerelease)


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", text)]
