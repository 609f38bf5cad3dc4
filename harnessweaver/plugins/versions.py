"""SemVer versions and npm's ranges.

semantic-version's NpmSpec isn't used because it gets prereleases wrong: it finds 2.0.0-rc.1 in
`<=1` and 1.2.3 in `=1.2.3-rc.1`, either of which would pick the wrong profile.
"""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

_NUMBER = r"0|[1-9]\d*"
_IDENTIFIERS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_SUFFIX = rf"(?:-({_IDENTIFIERS}))?(?:\+{_IDENTIFIERS})?"
_VERSION = re.compile(rf"({_NUMBER})\.({_NUMBER})\.({_NUMBER}){_SUFFIX}", re.ASCII)
_PART = rf"({_NUMBER}|[xX*])"
_COMPARATOR = re.compile(
    rf"(>=|<=|[=><^~])?v?{_PART}(?:\.{_PART}(?:\.{_PART}{_SUFFIX})?)?", re.ASCII
)


class Version(NamedTuple):
    """Tuples of this shape sort by SemVer's precedence."""

    core: tuple[int, ...]
    is_release: bool = True
    prerelease: tuple[tuple[int, int, str], ...] = ()


_Bound = tuple[Callable[[Any, Any], bool], Version]


def parse_version(text: object) -> Version:
    match = _VERSION.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        raise ValueError(f"{text!r} is not a SemVer version. Write three numbers, as in 1.0.0.")
    return _version([int(part) for part in match.groups()[:3]], match[4])


def check_range(text: object) -> None:
    _alternatives(text)


def satisfies(version: str, version_range: str) -> bool:
    """As in npm, a prerelease matches only a range that names one of the same three numbers."""
    candidate = parse_version(version)
    return any(
        all(compare(candidate, limit) for compare, limit in bounds)
        and (
            candidate.is_release
            or any(limit.prerelease and limit.core == candidate.core for _, limit in bounds)
        )
        for bounds in _alternatives(version_range)
    )


def _version(numbers: list[int], prerelease: str | None = None) -> Version:
    core = tuple([*numbers, 0, 0, 0][:3])
    if prerelease is None:
        return Version(core)
    words = prerelease.split(".")
    return Version(core, False, tuple((0, int(w), "") if w.isdigit() else (1, 0, w) for w in words))


def _above(numbers: list[int]) -> Version:
    """The lowest version, prereleases included, that doesn't start with these numbers."""
    return Version(_version([*numbers[:-1], numbers[-1] + 1]).core, False)


def _alternatives(text: object) -> list[list[_Bound]]:
    problem = ValueError(f"{text!r} is not a version range. Write it as ^1.2, 1.x or '>=1.0,<2'.")
    if not isinstance(text, str):
        raise problem
    alternatives = []
    for alternative in text.split("||"):
        spaced = re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", alternative)
        words = re.sub(r"([=><^~])\s+", r"\1", spaced).replace(",", " ").split()
        matches = [match for match in map(_COMPARATOR.fullmatch, words) if match]
        if not words or len(matches) < len(words):
            raise problem
        alternatives.append([bound for match in matches for bound in _bounds(match)])
    return alternatives


def _bounds(match: re.Match[str]) -> list[_Bound]:
    sign, *parts, prerelease = match.groups()
    numbers: list[int] = []
    for part in parts:
        if part is None or not part.isdigit():
            break
        numbers.append(int(part))
    lowest = _version(numbers, prerelease)
    if not numbers:
        return [(operator.lt, Version((0, 0, 0), False))] if sign in (">", "<") else []
    exact = len(numbers) == 3
    match sign:
        case ">=":
            return [(operator.ge, lowest)]
        case "<":
            return [(operator.lt, lowest)]
        case ">":
            return [(operator.gt, lowest) if exact else (operator.ge, _above(numbers))]
        case "<=":
            return [(operator.le, lowest) if exact else (operator.lt, _above(numbers))]
        case "~":
            fixed = numbers[:2]
        case "^":
            first_nonzero = next((i for i, number in enumerate(numbers) if number), len(numbers))
            fixed = numbers[: first_nonzero + 1]
        case _ if exact:
            return [(operator.eq, lowest)]
        case _:
            fixed = numbers
    return [(operator.ge, lowest), (operator.lt, _above(fixed))]
