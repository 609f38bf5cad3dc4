import copy

import pytest

from harnessweaver.errors import SpecError
from harnessweaver.support.schemas import Schema, summarize

DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def fitting(schema, values):
    compiled = Schema(schema)
    return [value for value in values if not compiled.errors(value)]


@pytest.mark.parametrize("dialect", [{}, DRAFT_4, DRAFT_7])
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", ["2028-02-29"], ["next tuesday", "2026-02-30", "20260105", "2026-W02-1", ""]),
        (
            "date-time",
            ["2026-01-05T09:00:00Z", "2026-01-05T09:00:00.5", "2026-01-05 09:00+01:00"],
            ["2026-01-05", "2026-01-05T25:00:00", "2026-13-05T09:00:00", "2026-01-05T09:00\n"],
        ),
        ("time", ["09:00:00", "09:00", "23:59:60Z", "09:00:00-03:30"], ["noon", "9", "24:00:00"]),
        ("email", ["a+b@c.example", "zoë@bücher.example"], ["bob", "Bob <b@c.example>", "a b@c.d"]),
        (
            "uri",
            ["https://bücher.example/é?tag[]=a|b#top", "mailto:a@b.example"],
            ["the shop", "shop.example", "https://a.example/?q=a b"],
        ),
        ("uuid", ["12345678-1234-1234-1234-123456789ABC"], ["12345678", "order 5"]),
        ("ipv4", ["192.0.2.1"], ["192.0.2", "192.0.2.256", "::1"]),
        ("ipv6", ["2001:db8::1"], ["192.0.2.1", "2001:::1"]),
    ],
)
def test_a_format_is_checked_in_every_draft(dialect, name, good, bad):
    assert fitting({**dialect, "format": name}, good + bad) == good


def test_a_wrong_format_names_the_field_and_gives_an_example():
    errors = Schema({"properties": {"due": {"format": "date"}}}).errors({"due": "next tuesday"})
    assert summarize(errors) == "due: This is not a date. Write it like 2026-01-05"


def test_other_formats_are_only_notes():
    assert Schema({"allOf": [{"format": "duration"}, {"format": "phone"}]}).errors("5m") == []


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"minimum": 0, "exclusiveMinimum": True}, [0.5], [0]),
        ({"maximum": 5, "exclusiveMaximum": False}, [5], [6]),
        ({**DRAFT_4, "minimum": 0, "exclusiveMinimum": True}, [1], [0]),
        ({**DRAFT_7, "maximum": 5, "exclusiveMaximum": True}, [4], [5]),
        ({"items": [TEXT, NUMBER]}, [["a", 1, None]], [[1, "a"]]),
        ({"items": [TEXT], "additionalItems": False}, [["a"]], [["a", 1]]),
        ({"items": [TEXT, {"$ref": "#/items/0"}]}, [["a", "b"]], [["a", 1]]),
        ({**DRAFT_7, "items": [TEXT, {"$ref": "#/items/0"}]}, [["a", "b"]], [["a", 1]]),
        ({**TEXT, "nullable": True, "enum": ["a"]}, ["a", None], ["b"]),
        ({**TEXT, "nullable": False}, ["a"], [None]),
        ({"$defs": {"a": TEXT}, "$ref": "#/$defs/a", "nullable": True}, ["a", None], [1]),
        ({"properties": {"a": {"required": True}, "b": {"required": False}}}, [{"a": 1}], [{}]),
        ({"required": ["a", "a"], "description": None, "examples": {}}, [{"a": 1}], [{}]),
        ({"$schema": "https://spec.openapis.org/oas/3.1/dialect/base", **TEXT}, ["a"], [1]),
        ({"properties": {"a": {"$id": "#/properties/a", **TEXT}}}, [{"a": "a"}], [{"a": 1}]),
        ({"properties": {"nullable": TEXT, "title": TEXT}}, [{}], [{"nullable": 1}, {"title": 1}]),
        ({"const": {"nullable": True, "items": []}}, [{"nullable": True, "items": []}], [{}]),
        ({"patternProperties": {r"^[\w-.]+$": TEXT}}, [{"a.b": "c", " ": 1}], [{"a-b": 1}]),
    ],
)
def test_older_drafts_and_openapi_s_forms_mean_what_they_did_there(schema, good, bad):
    written = copy.deepcopy(schema)
    assert fitting(schema, good + bad) == good
    assert schema == written


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^[\w-.]+$", "a-b.c", "a/b"),
        (r"^[.-\d]+$", "1-.", "/"),
        (r"^[\w-\s]+$", "a- b", "!"),
        (r"^[a-z\_\-\:\@\#\%\ \/\"\'\,\=\!\~\<\>\&]+$", "a_<'& ", "A"),
        (r"^\<a\>\é$", "<a>é", "aé"),
        (r"^/{id}/a{,2}b{2}$", "/{id}/abb", "/{id}/aaabb"),
        (r"^[^]+[\b][^\0]$", "\n\ba", "\n\b\0"),
        (r"^[\u0020-\uD7FF\uD800\uDC00-\uDBFF\uDFFF]*$", "a😀", "\n"),
        (r"^[^\uD800-\uDFFF]+$", "é", "😀"),
        (r"^[\w\p{L}]{1,256}$", "é1", "!"),
        (r"^[^]a]+$", "b", "]"),
        (r"^(?=.*\d)(?<first>\w)\k<first>\\w.$", r"aa\w1", r"ab\w1"),
    ],
)
def test_patterns_are_read_as_their_authors_engines_read_them(pattern, good, bad):
    assert fitting({"pattern": pattern}, [good, bad]) == [good]


@pytest.mark.parametrize("part", [{"pattern": "(a"}, {"type": "text"}, {"required": [{}]}])
def test_a_schema_that_means_nothing_is_still_refused_with_its_place(part):
    with pytest.raises(SpecError, match=r"not a valid JSON Schema at properties\.a"):
        Schema({"properties": {"a": part}})


def _object(**properties):
    return {"type": "object", "properties": properties}


_TEXT, _NULL = {"type": "string"}, {"type": "null"}
_CLEARS = _object(kind={"const": "clear"}, note=_NULL, tag=_TEXT)


@pytest.mark.parametrize(
    ("schema", "given", "left"),
    [
        (
            _object(a=_TEXT, b={"type": "string", "nullable": True}),
            {"a": None, "b": None},
            {"b": None},
        ),
        (_object(a={"items": _object(b=_TEXT)}), {"a": [{"b": None}]}, {"a": [{}]}),
        (_object(a={"items": _TEXT}), {"a": [None]}, {"a": [None]}),
        (_object(**{"0": _object(b=_TEXT)}), {"0": {"b": None}}, {"0": {}}),
        (_object(a={"anyOf": [_object(b=_TEXT), _NULL]}), {"a": {"b": None}}, {"a": {}}),
        (
            {"oneOf": [_object(kind={"const": "set"}, note=_TEXT), _CLEARS]},
            {"kind": "clear", "note": None, "tag": None},
            {"kind": "clear", "note": None},
        ),
    ],
)
def test_a_null_is_left_out_only_where_the_schema_refuses_it(schema, given, left):
    before = repr(given)
    assert Schema(schema).without_refused_nulls(given) == left
    assert repr(given) == before
