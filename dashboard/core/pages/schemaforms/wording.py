"""What is wrong with a value, in words for the person who typed it rather than a validator's."""

from contextlib import suppress

import jsonschema_rs

from dashboard.core.pages.schemaforms.shapes import Shape
from harnessweaver.contract.base import Json
from harnessweaver.support.jsonsafe import as_text

_BY_KEYWORD = {
    "minimum": "Enter {} or more.",
    "maximum": "Enter {} or less.",
    "exclusiveMinimum": "Enter more than {}.",
    "exclusiveMaximum": "Enter less than {}.",
    "multipleOf": "Enter a multiple of {}.",
    "minLength": "This is too short. Its least length is {}.",
    "maxLength": "This is too long. Its greatest length is {}.",
    "minItems": "Add more rows. This takes at least {}.",
    "maxItems": "Remove some rows. This takes at most {}.",
    "uniqueItems": "Two rows are the same. Remove one.",
    "pattern": "This isn't written as expected. It has to fit the pattern {}",
}
_BY_FORMAT = {
    "date": "Enter a date that exists, such as 2030-01-31.",
    "date-time": "Enter a date that exists and a time, such as 2030-01-31T09:30.",
    "time": "Enter a time, such as 09:30:00.",
    "email": "Enter an email address, such as ana@example.com.",
    "uri": "Enter a web address, such as https://example.com.",
    "uuid": "Enter a UUID, such as 123e4567-e89b-12d3-a456-426614174000.",
}
_BY_TYPE = {
    "integer": "Enter a whole number.",
    "number": "Enter a number, such as 12 or 12.50.",
}


def expected(shape: Shape) -> str:
    """What to enter, for a field whose text can't be read at all."""
    return _BY_FORMAT.get(str(shape.schema.get("format")), "This can't be read. Enter it again.")


def mistake_in(value: Json, shape: Shape) -> str | None:
    """None if the schema doesn't explain it, as when the app's own validator objects."""
    schema = shape.schema
    sentences = {
        "type": _BY_TYPE.get(str(schema.get("type"))),
        "format": _BY_FORMAT.get(str(schema.get("format"))),
        **_BY_KEYWORD,
    }
    if schema.get("examples"):
        sentences["pattern"] = "This isn't written as expected. It should look like {1}"
    for keyword, sentence in sentences.items():
        if sentence and keyword in schema and _breaks(value, keyword, schema[keyword]):
            example = next(iter(schema.get("examples", ())), None)
            return sentence.format(as_text(schema[keyword]), as_text(example))
    return None


def _breaks(value: Json, keyword: str, limit: Json) -> bool:
    # A Python type's schema may hold a pattern that only Python understands.
    with suppress(ValueError):
        return not jsonschema_rs.is_valid({keyword: limit}, value, validate_formats=True)
    return False
