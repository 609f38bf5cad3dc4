"""The rules that the builder can express."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeAlias

# An argument's name or, for a field inside one, the names that lead to it.
ArgumentPath: TypeAlias = tuple[str, ...]
Value: TypeAlias = Decimal | str | bool | tuple[str, ...]
Kind: TypeAlias = Literal["number", "text", "choice"]

# Each by its name in CEL, with its words.
COMPARISONS = {
    ">": "is more than",
    ">=": "is at least",
    "<": "is less than",
    "<=": "is at most",
    "==": "is",
    "!=": "is not",
    "in": "is one of",
    "!in": "is none of",
    "contains": "contains",
    "startsWith": "starts with",
    "endsWith": "ends with",
}
LIST_COMPARISONS = ("in", "!in")
TEXT_METHODS = ("contains", "startsWith", "endsWith")
COMPARISONS_FOR: dict[Kind, tuple[str, ...]] = {
    "number": (">", ">=", "<", "<=", "==", "!="),
    "text": ("==", "!=", *LIST_COMPARISONS, *TEXT_METHODS),
    "choice": ("==", "!="),
}


@dataclass(frozen=True, slots=True)
class Condition:
    argument: ArgumentPath
    comparison: str
    value: Value
    # Otherwise a call that leaves the argument out can't be evaluated, which counts as a match.
    only_if_given: bool = False
    # For an amount that may arrive as text, such as "12.50".
    converts: bool = False


@dataclass(frozen=True, slots=True)
class Stage:
    # None is anyone who may approve.
    role: str | None
    quorum: int | None = None
    condition: Condition | None = None


@dataclass(frozen=True, slots=True)
class Limit:
    max: Decimal
    per: str
    # None counts calls.
    sum: ArgumentPath | None = None
    by: ArgumentPath | None = None
    zone: str = "UTC"


@dataclass(frozen=True, slots=True)
class Rule:
    """With a `limit` it is a running total, and `asks` says what becomes of a call that is over."""

    tool: str
    conditions: tuple[Condition, ...] = ()
    asks: bool = True
    stages: tuple[Stage, ...] = ()
    limit: Limit | None = None
    reason: str = ""
    id: str | None = None
