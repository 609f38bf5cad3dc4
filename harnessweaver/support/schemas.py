"""JSON Schema validation that fetches nothing and quotes no value."""

from collections.abc import Iterator
from itertools import islice

import jsonschema_rs

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.support.jsonsafe import MAX_DEPTH, to_json, too_deep
from harnessweaver.support.problems import format_path
from harnessweaver.support.schema_dialects import draft_of, standard_schema
from harnessweaver.support.schema_formats import CHECKED, EXPECTED, UNCHECKED

MAX_ERRORS = 50
# Each of these costs a validation of the whole value.
_MAX_NULLS_IN_BRANCHES = 500
# A length written into a pattern, as in \p{L}{1,1024}, needs more than the default 10 MB.
_PATTERN_OPTIONS = jsonschema_rs.FancyRegexOptions(size_limit=64_000_000)

_Path = tuple[str, ...]


class Schema:
    """A compiled schema. One that isn't valid, or that refers outside itself, is a SpecError.

    Without `check_formats`, `format` is checked only in the drafts before 2019, as those say.
    """

    def __init__(self, json_schema: JsonObject, *, check_formats: bool = True) -> None:
        self.json_schema = json_schema
        if too_deep(json_schema):
            raise SpecError(f"This JSON Schema is nested more than {MAX_DEPTH} levels deep.")
        try:
            self._validator = jsonschema_rs.validator_for(
                standard_schema(json_schema),
                formats=CHECKED if draft_of(json_schema) <= 7 else CHECKED | UNCHECKED,
                validate_formats=check_formats or None,
                pattern_options=_PATTERN_OPTIONS,
                mask="This",
                offline=True,
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            where = format_path(getattr(error, "instance_path", ()))
            cause = str(error).partition("\n")[0]
            raise SpecError(
                f"This is not a valid JSON Schema{f' at {where}' if where else ''}: {cause}"
            ) from None

    def errors(self, value: Json) -> list[JsonObject]:
        """A `path` and a `message` for each way in which `value` doesn't fit; none if it does."""
        if too_deep(value):
            return [{"path": [], "message": f"This is nested more than {MAX_DEPTH} levels deep"}]
        try:
            return self._errors(value)
        except ValueError:
            return self._errors(to_json(value))

    def without_refused_nulls(self, arguments: JsonObject) -> JsonObject:
        """A copy without each property, at any depth, that is null and may not be.

        In strict mode a model must send every property, so it sends null for one that it would
        leave out. Arguments that fit are returned as they are.
        """
        if not self.errors(arguments) or too_deep(arguments):
            return arguments
        copy: JsonObject = to_json(arguments)
        errors = list(self._validator.iter_errors(copy))
        refused, in_a_branch = _paths_of(errors), _paths_in_branches(errors)
        doubtful = []
        for path, holder, name in list(_null_properties(copy, ())):
            if path in refused or path in in_a_branch:
                del holder[name]
                doubtful += [] if path in refused else [(holder, name)]
        if len(doubtful) > _MAX_NULLS_IN_BRANCHES:
            return arguments
        # A null that one branch of a union refuses may mean something in the branch that fits.
        for holder, name in doubtful:
            errors_without = self.errors(copy)
            holder[name] = None
            if len(self.errors(copy)) > len(errors_without):
                del holder[name]
        return copy

    def _errors(self, value: Json) -> list[JsonObject]:
        if self._validator.is_valid(value):
            return []
        errors = islice(self._validator.iter_errors(value), MAX_ERRORS)
        return [entry for error in errors for entry in _entries(error)][:MAX_ERRORS]


def _null_properties(value: Json, path: _Path) -> Iterator[tuple[_Path, JsonObject, str]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _null_properties(item, (*path, str(index)))
    elif isinstance(value, dict):
        for name, item in value.items():
            if item is None:
                yield (*path, name), value, name
            yield from _null_properties(item, (*path, name))


def _paths_of(errors: list[jsonschema_rs.ValidationError]) -> set[_Path]:
    """As text throughout, because the validator gives a key made of digits as a number."""
    return {tuple(map(str, error.instance_path)) for error in errors}


def _paths_in_branches(errors: list[jsonschema_rs.ValidationError]) -> set[_Path]:
    """Where the branches of an `anyOf` or a `oneOf` that failed have errors, at any depth."""
    inner = [
        each for error in errors for branch in getattr(error.kind, "context", ()) for each in branch
    ]
    return _paths_of(inner) | _paths_in_branches(inner) if inner else set()


def _entries(error: jsonschema_rs.ValidationError) -> list[JsonObject]:
    """A missing or unexpected property is reported at its own path, as a form shows it."""
    path, facts = list(error.instance_path), error.kind.as_dict()
    if error.kind.name == "required":
        return [{"path": [*path, facts["property"]], "message": "This field is required"}]
    if error.kind.name in ("additionalProperties", "unevaluatedProperties"):
        return [
            {"path": [*path, name], "message": "This field is not allowed"}
            for name in facts["unexpected"]
        ]
    if error.kind.name in ("propertyNames", "unevaluatedItems"):
        return [{"path": path, "message": f"This breaks the schema's {error.kind.name}"}]
    if error.kind.name == "format" and facts["format"] in EXPECTED:
        return [{"path": path, "message": f"This is not {EXPECTED[facts['format']]}"}]
    return [{"path": path, "message": error.message}]


def summarize(errors: list[JsonObject]) -> str:
    """The first few errors on one line."""
    described = [
        ": ".join(filter(None, (format_path(error["path"])[:80], error["message"])))
        for error in errors[:5]
    ]
    more = f"; and {len(errors) - 5} more" if len(errors) > 5 else ""
    return "; ".join(described) + more
