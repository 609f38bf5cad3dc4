"""Read JSON from outside, refusing what a database or an expression could not hold."""

import json
import math

from harnessweaver.contract.base import Json
from harnessweaver.errors import ValidationFailed
from harnessweaver.support.jsonsafe import MAX_DEPTH, clean_text, strings_in, too_deep

_TOO_DEEP = f"The JSON is nested more than {MAX_DEPTH} levels deep. Flatten it."
UNSTORABLE_TEXT = "The text holds a NUL or half of a surrogate pair. Remove it."


def parse_json(text: str | bytes) -> Json:
    """Raises ValidationFailed, with a sentence that quotes nothing of the text."""
    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ValidationFailed(f"This is not valid JSON: {error.msg} ({place}).") from None
    except UnicodeDecodeError:
        raise ValidationFailed("The JSON is not UTF-8 text.") from None
    except RecursionError:
        raise ValidationFailed(_TOO_DEEP) from None
    except ValueError:
        raise ValidationFailed("The JSON holds NaN, Infinity or too large a number.") from None
    if too_deep(value):
        raise ValidationFailed(_TOO_DEEP)
    if not all(map(is_storable, strings_in(value))):
        raise ValidationFailed(UNSTORABLE_TEXT)
    return value


def is_storable(text: str) -> bool:
    return clean_text(text) == text


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError
    return number
