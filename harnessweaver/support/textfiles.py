"""Reading text however an editor saved it."""

import codecs
import os
import stat
from pathlib import Path

from harnessweaver.contract.errors import SpecError

MAX_FILE_BYTES = 1_048_576

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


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
    """Decode UTF-8, UTF-16 or UTF-32, else Windows-1252, and turn every line end into `\\n`."""
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\x00" not in text:
            return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise SpecError(f"{name} is not a text file. Save it as UTF-8.", file=name)


def display_path(path: str | os.PathLike[str]) -> str:
    """A path as messages show it: from the current folder where it lies inside it."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except (ValueError, OSError):
        return os.fspath(path)


def _likely_encodings(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    # Without a mark, UTF-16 shows in the zero byte of each ASCII character.
    even, odd = data[::2].count(0), data[1::2].count(0)
    if max(even, odd) * 20 > len(data):
        return ("utf-16-le" if odd > even else "utf-16-be",)
    return ("utf-8", "cp1252")
