"""The functions that a CEL expression may call, where the evaluator lacks them or gets them wrong.

Each follows the language's definition, or cel-go's for an extension. Importing this loads the
evaluator, which is slow.
"""

import base64
import functools
import logging
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import cel
import re2
from cel.stdlib import EXTENSIONS, STDLIB_FUNCTIONS

Function = Callable[..., Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_BOOLEANS = {False: object(), True: object()}
_OFFSET = re.compile(r"([-+]?)([0-9]{1,2}):([0-5][0-9])")
_DURATION = re.compile(r"[-+]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(h|ms|m|s|us|ns))+)")
_NATIVE_STRING = cel.compile("string(value)")
_NATIVE_TIMESTAMP = cel.compile("timestamp(value)")

# A rule that can't be evaluated is handled by its owner, so it needs no line on standard error.
logging.getLogger("cel").addHandler(logging.NullHandler())


def _size(value: Any) -> int:
    """The evaluator counts a string's bytes, where CEL counts its characters."""
    return len(value)


def _string(value: Any) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case bytes():
            return value.decode()
        case datetime():
            text = value.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
            return text.rstrip("0").removesuffix(".") + "Z"
        case timedelta():
            return f"{Decimal(value // _MICROSECOND).scaleb(-6).normalize():f}s"
    return str(_NATIVE_STRING.execute({"value": value}))


@functools.lru_cache(maxsize=256)
def _pattern(text: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(text, options)


def _matches(text: str, pattern: str) -> bool:
    """CEL's patterns are RE2's. The evaluator's differ in their escapes and classes."""
    return _pattern(_only(str, pattern)).search(_only(str, text)) is not None


def _duration_text(value: Any) -> Any:
    """The evaluator stops reading at a space, so it takes "1h 30m" for one hour."""
    if isinstance(value, str) and not _DURATION.fullmatch(value):
        raise ValueError("not a duration")
    return value


def _zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(-ahead if offset[1] == "-" else ahead)
    return UTC if name in ("", "UTC") else ZoneInfo(name)


def _getter(
    of_time: Callable[[datetime], int], of_duration: Callable[[Decimal], Decimal] | None = None
) -> Function:
    """A timestamp is read in UTC unless a zone is given, whatever offset it was written with."""

    def get(value: Any, zone: str | None = None) -> int:
        if of_duration and isinstance(value, timedelta) and zone is None:
            return int(of_duration(Decimal(value // _MICROSECOND).scaleb(-6)))
        return of_time(value.astimezone(_zone(zone or "UTC")))

    return get


_GETTERS = {
    "getFullYear": _getter(lambda time: time.year),
    "getMonth": _getter(lambda time: time.month - 1),
    "getDate": _getter(lambda time: time.day),
    "getDayOfMonth": _getter(lambda time: time.day - 1),
    "getDayOfWeek": _getter(lambda time: time.isoweekday() % 7),
    "getDayOfYear": _getter(lambda time: time.timetuple().tm_yday - 1),
    "getHours": _getter(lambda time: time.hour, lambda seconds: seconds / 3600),
    "getMinutes": _getter(lambda time: time.minute, lambda seconds: seconds / 60),
    "getSeconds": _getter(lambda time: time.second, lambda seconds: seconds),
    "getMilliseconds": _getter(
        lambda time: time.microsecond // 1000, lambda seconds: seconds % 1 * 1000
    ),
}


def _only(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError("no such overload")
    return value


def _comparable(value: Any) -> Any:
    """A value that Python compares as CEL does, for which true is not 1."""
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    if isinstance(value, dict):
        return {_comparable(key): _comparable(item) for key, item in value.items()}
    return _BOOLEANS[value] if isinstance(value, bool) else value


def _distinct(items: list[Any]) -> list[Any]:
    values = _comparable(_only(list, items))
    return [item for place, item in enumerate(items) if values.index(values[place]) == place]


def _on_sets(function: Function) -> Function:
    return lambda first, second: function(*_comparable([_only(list, first), _only(list, second)]))


def _on_a(kind: type, function: Function) -> Function:
    """Python would also take a list for a string, or a string for a list, and give nonsense."""
    return functools.wraps(function)(lambda value, *rest: function(_only(kind, value), *rest))


def _on_numbers(function: Function) -> Function:
    @functools.wraps(function)
    def checked(*arguments: Any) -> Any:
        if any(isinstance(argument, bool) for argument in arguments):
            raise TypeError("no such overload")
        return function(*arguments)

    return checked


def discreet(function: Function) -> Function:
    """The evaluator logs a function's error, whose text may quote a run's data."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception:
            raise ValueError("it can't be evaluated for these values") from None

    return call


# The evaluator prefers its own function to one of the same name, so calls of these are renamed.
REPLACED: dict[str, Function] = {"size": _size, "string": _string, "matches": _matches, **_GETTERS}

# The evaluator calls these where it has no function of that name for the arguments' types.
ADDED: dict[str, Function] = {
    **STDLIB_FUNCTIONS,
    **{
        name: _on_a(str, STDLIB_FUNCTIONS[name])
        for name in ("charAt", "lowerAscii", "upperAscii", "split", "strings.quote")
    },
    **{name: _on_a(list, STDLIB_FUNCTIONS[name]) for name in ("flatten", "join", "sort")},
    **{name: _on_numbers(function) for name, function in EXTENSIONS["math"].items()},
    **{name: _on_sets(function) for name, function in EXTENSIONS["sets"].items()},
    "base64.decode": lambda text: base64.b64decode(text + "=" * (-len(text) % 4), validate=True),
    "contains": lambda whole, part: _comparable(part) in _comparable(whole),
    "distinct": _distinct,
    "int": lambda time: (time - _EPOCH) // timedelta(seconds=1),
    "timestamp": lambda seconds: _EPOCH + timedelta(seconds=_only(int, seconds)),
}

# These see a call's argument before the evaluator's own function does.
CHECKED: dict[str, Function] = {"duration": _duration_text}

# How each of the evaluator's other functions and macros is written.
NATIVE = {
    **{name: [f"{name}(x)"] for name in ("bytes", "double", "duration", "dyn", "type", "uint")},
    **{name: [f"{name}(x)"] for name in ("has", "optional.of", "optional.ofNonZeroValue")},
    **{name: [f"x.{name}(x)"] for name in ("startsWith", "endsWith", "or", "orValue")},
    **{name: [f"x.{name}()"] for name in ("hasValue", "value")},
    **{name: [f"x.{name}(x, x)"] for name in ("all", "exists", "exists_one", "existsOne")},
    "int": ["int(x)"],
    "timestamp": ["timestamp(x)"],
    "filter": ["x.filter(x, x)"],
    "map": ["x.map(x, x)", "x.map(x, x, x)"],
    "optional.none": ["optional.none()"],
}


class Constant(NamedTuple):
    """A string argument that can be tried at load: its place, counting a method's receiver."""

    place: int
    check: Callable[[str], object]
    expected: str


CONSTANTS = {
    "matches": Constant(1, _pattern, "an RE2 pattern. RE2 has no lookarounds or backreferences"),
    "duration": Constant(0, _duration_text, "a duration. Write it as '1h30m'; a day is '24h'"),
    "timestamp": Constant(
        0,
        lambda text: _NATIVE_TIMESTAMP.execute({"value": text}),
        "a timestamp. Write it as '2026-01-05T09:00:00Z'",
    ),
    **dict.fromkeys(
        _GETTERS, Constant(1, _zone, "a time zone. Write it as 'Europe/Berlin' or '+01:00'")
    ),
}
