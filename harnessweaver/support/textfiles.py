"""Reading text however an editor saved it."""

import os
import stat
from pathlib import Path

import charset_normalizer

from harnessweaver.contract.errors import SpecError

MAX_FILE_BYTES = 1_048_576

# The library reads UTF-16 and UTF-32 only after a byte-order mark. Offered them without one, or
# offered other code pages, it misreads short Windows-1252 text.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# A damaged file's byte-order mark, as Windows-1252 shows it.
_BROKEN_MARKS = ("ï»¿", "ÿþ", "þÿ")


def read_text(path: str | os.PathLike[str], *, limit: int = MAX_FILE_BYTES) -> str:
    """The text of a file of at most `limit` bytes, with `\\n` line ends."""
    name = display_path(path)
    try:
        if stat.S_ISDIR(Path(path).stat().st_mode):
            raise SpecError(f"{name} is a folder, not a file.", file=name)
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise SpecError(f"{name} does not exist.", file=name) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "the name is not valid"
        raise SpecError(f"{name} can't be read: {cause}.", file=name) from None
    check_size(len(data), name, limit)
    return decode_text(data, name)


def check_size(size: int, name: str, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        allowed = f"{limit / MAX_FILE_BYTES:g} MB" if limit >= MAX_FILE_BYTES else f"{limit} bytes"
        raise SpecError(f"{name} is too large: the limit is {allowed}.", file=name)


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, and turn every line end into `\\n`."""
    # With an empty sample, the first encoding that fits every byte is taken. Judging a sample by
    # how much it looks like prose would refuse "£5" in Windows-1252 and garble "→ ✓" in UTF-8.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if match is None or (text := str(match)).startswith(_BROKEN_MARKS):
        cause = "it is damaged, or in an encoding that can't be read"
    elif "\x00" in text:
        cause = "it holds NUL characters, as UTF-16 without a byte-order mark does"
    else:
        return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise SpecError(f"{name} is not a text file: {cause}. Save it as UTF-8.", file=name)


def display_path(path: str | os.PathLike[str]) -> str:
    """A path as messages show it: from the current folder where it lies inside it."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except (ValueError, OSError):
        return os.fspath(path)
