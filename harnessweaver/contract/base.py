"""What every contract type is built from."""

import math
import re
from datetime import timedelta
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, WithJsonSchema

API_VERSION = "harnessweaver/v1"
CONTRACT_VERSION = "1.0.0"
DEFAULT_CONTRACT = ">=1.0,<2"

# Values are made JSON-safe once, where they enter a run, rather than revalidated in every type.
Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]


class Frozen(BaseModel):
    """An immutable model that refuses unknown keys."""

    # Building validators on first use keeps `import harnessweaver` quick.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


_UNITS = {"d": 86_400.0, "h": 3_600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_DURATION = re.compile(
    "".join(rf"(?:(?P<{unit}>\d+(?:\.\d+)?){unit})?" for unit in _UNITS), flags=re.ASCII
)
_PLAIN_SECONDS = re.compile(r"\d+(?:\.\d+)?", flags=re.ASCII)
# A thousand years is enough for any deadline, and adding it to a date can't overflow.
_LONGEST_SECONDS = 1_000 * 365 * 86_400


def parse_duration(value: object) -> timedelta:
    """Read `250ms`, `20s`, `1h30m`, `30d` or a number of seconds."""
    seconds = math.nan
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str) and (text := value.strip()):
        if _PLAIN_SECONDS.fullmatch(text):
            seconds = float(text)
        elif match := _DURATION.fullmatch(text):
            parts = match.groupdict().items()
            seconds = sum(float(amount) * _UNITS[unit] for unit, amount in parts if amount)
    if not 0 <= seconds <= _LONGEST_SECONDS:
        raise ValueError(
            f"{value!r} is not a duration. Write a number of seconds, or units in falling "
            "order such as 250ms, 20s, 1h30m or 30d"
        )
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """Write a duration as a spec would, to the millisecond."""
    left = round(duration.total_seconds() * 1000)
    text = ""
    for unit, seconds in _UNITS.items():
        amount, left = divmod(left, round(seconds * 1000))
        if amount:
            text += f"{amount}{unit}"
    return text or "0s"


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(timedelta.total_seconds, return_type=float, when_used="json"),
    WithJsonSchema(
        {
            "type": ["string", "number"],
            "description": "A number of seconds, or units in falling order: 250ms, 1h30m, 30d.",
        }
    ),
]
