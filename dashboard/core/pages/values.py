"""Shows a JSON value as labelled fields, for people who don't read JSON."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.core.pages.text import exact, inert, label
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.support.money import shown_amounts

# Below this, indentation leaves no room for the values, and JSON reads better.
_MAX_DEPTH = 5

Show = Callable[[object], SafeString]


def part_of(schema: Json, *path: str) -> JsonObject:
    """The schema at `path`, or an empty one where it is missing or just `true`."""
    for key in path:
        schema = schema.get(key) if isinstance(schema, Mapping) else None
    return dict(schema) if isinstance(schema, Mapping) else {}


def field_labels(value: JsonObject, schema: Json) -> dict[str, str]:
    """Keys in the schema's order. Two that would read alike are shown as they are written."""
    known = [key for key in part_of(schema, "properties") if key in value]
    labels = {}
    for key in dict.fromkeys([*known, *value]):
        title = part_of(schema, "properties", key).get("title")
        # Ignore a title that Pydantic derived from the key, since `label` also knows acronyms.
        is_own = isinstance(title, str) and title != key.replace("_", " ").title()
        labels[key] = str(title) if is_own else label(key)
    uses = Counter(labels.values())
    return {key: text if uses[text] == 1 else key for key, text in labels.items()}


def scalar_text(value: Json) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return str(value)


def fingerprint_lines(fingerprints: Iterable[JsonObject]) -> str | None:
    """Stored fingerprints, one to a line."""
    lines = (f"{each['field']}: {each['masked']} · {each['fingerprint']}" for each in fingerprints)
    return "\n".join(lines) or None


def pretty_json(value: Json, show: Show = exact) -> SafeString:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=str)
    return format_html("<pre>{}</pre>", show(text))


def exact_fields(value: Json, schema: Json = None) -> SafeString:
    """For what a person approves."""
    return fields(value, schema, show=exact)


def fields(value: Json, schema: Json = None, depth: int = 0, show: Show = inert) -> SafeString:
    if value is None or value in ("", [], {}, ()):
        return format_html('<em class="muted">{}</em>', "not set" if value is None else "empty")
    if not isinstance(value, dict | list | tuple):
        return format_html('<span class="text">{}</span>', show(scalar_text(value)))
    if depth >= _MAX_DEPTH:
        return pretty_json(value, show)
    if isinstance(value, dict):
        # Without a schema, nothing says that a number is in whole units of a currency.
        value = value | shown_amounts(value, schema) if schema else value
        rows = (
            (show(text), fields(value[key], part_of(schema, "properties", key), depth + 1, show))
            for key, text in field_labels(value, schema).items()
        )
        return format_html(
            '<dl class="facts">{}</dl>', format_html_join("", "<dt>{}</dt><dd>{}</dd>", rows)
        )
    items = ((fields(item, part_of(schema, "items"), depth + 1, show),) for item in value)
    return format_html('<ol class="values">{}</ol>', format_html_join("", "<li>{}</li>", items))
