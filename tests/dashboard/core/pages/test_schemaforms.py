from datetime import date, datetime
from decimal import Decimal
from html.parser import HTMLParser
from typing import Literal

import pytest
from django.http import QueryDict
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from dashboard.core.pages.schemaforms import SchemaForm


class Address(BaseModel):
    street: str
    country: str = "GB"


class Line(BaseModel):
    sku: str
    quantity: int = 1


class Part(BaseModel):
    name: str
    parts: list["Part"] = []


class Order(BaseModel):
    order_id: str = Field(description="As printed on the <receipt>.")
    amount: Decimal
    priority: Literal["low", "high"] = "low"
    gift: bool = False
    wanted_on: date | None = None
    call_at: datetime | None = None
    address: Address | None = None
    lines: list[Line] = []
    tags: list[str] = []
    part: Part | None = None
    extra: dict[str, int] = {}


SCHEMA = Order.model_json_schema()


class Browser(HTMLParser):
    """Collects what a browser would post for a form that nobody touched."""

    def __init__(self, html):
        super().__init__()
        self.data = QueryDict(mutable=True)
        self.name = self.text = None
        self.templates = 0
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.templates += tag == "template"
        if self.templates or "disabled" in attrs:
            return
        if tag == "input" and (attrs["type"] != "checkbox" or "checked" in attrs):
            self.data.appendlist(attrs["name"], attrs["value"])
        elif tag in ("select", "textarea"):
            self.name, self.text = attrs["name"], ""
        elif tag == "option" and "selected" in attrs:
            self.data.appendlist(self.name, attrs["value"])

    def handle_data(self, data):
        if self.text is not None:
            self.text += data

    def handle_endtag(self, tag):
        if tag == "textarea" and not self.templates:
            self.data.appendlist(self.name, self.text.removeprefix("\n").replace("\n", "\r\n"))
        self.templates -= tag == "template"


def post(form, typed=(), schema=SCHEMA):
    data = Browser(str(form)).data
    for name, value in dict(typed).items():
        data.setlist(f"input{name}", value if isinstance(value, list) else [value])
    return SchemaForm(schema, data=data)


def errors_of(form):
    return {field.name: field.errors for field in (form.raw, *form.root.walk()) if field.errors}


def test_typed_text_becomes_the_schemas_types_and_defaults_are_filled_in():
    form = post(
        SchemaForm(SCHEMA),
        {
            ".order_id": "A1",
            ".amount": " 12.50 ",
            ".wanted_on": "2026-03-01",
            ".call_at": "2026-07-01T09:30",
            "~zone": "Europe/London",
            ".lines~item": ["7", "8", "9"],
            ".lines.7.sku": "cup",
            ".lines.9.sku": "pot",
            ".lines.9.quantity": "2",
        },
    )
    assert form.is_valid()
    assert form.value == {
        "order_id": "A1",
        "amount": 12.5,
        "priority": "low",
        "gift": False,
        "wanted_on": "2026-03-01",
        "call_at": "2026-07-01T09:30:00+01:00",
        "lines": [{"sku": "cup"}, {"sku": "pot", "quantity": 2}],
        "tags": [],
        "extra": {},
    }


def test_mistakes_show_at_their_fields_and_nothing_typed_is_lost():
    typed = {".amount": "12,5", ".address.country": "FR", ".extra": "{", ".priority": "urgent"}
    form = post(SchemaForm(SCHEMA), typed)
    assert not form.is_valid()
    assert set(errors_of(form)) == {
        f"input.{name}" for name in ("order_id", "amount", "address.street", "extra", "priority")
    }
    assert Browser(str(form)).data["input.amount"] == "12,5"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("wanted_on", "02/30/2027"),
        ("wanted_on", "2027-02-30"),
        ("call_at", "2027-02-03"),
        ("order_id", " \u200b\n"),
    ],
)
def test_a_half_meant_value_is_refused_and_shown_again(name, text):
    form = post(SchemaForm(SCHEMA), {".order_id": "A", ".amount": "1", f".{name}": text})
    assert list(errors_of(form)) == [f"input.{name}"]
    assert Browser(str(form)).data[f"input.{name}"].strip() == text.strip()
    assert f'type="date" data-control id="input.{name}"' not in str(form)


@pytest.mark.parametrize("schema", [None, {"type": "string"}])
def test_a_message_of_only_spaces_is_refused(schema):
    form = post(SchemaForm(schema), {"": "  \r\n"}, schema=schema)
    assert errors_of(form) == {"input": ["This holds only spaces."]}


def test_a_list_whose_rows_are_all_removed_is_empty_and_not_its_default():
    tags = {"type": "array", "items": {"type": "string"}, "default": ["new"]}
    schema = {"properties": {"tags": tags}}
    for form in (SchemaForm(schema), SchemaForm(schema, initial={"tags": ["old"]})):
        assert post(form, {".tags~item": []}, schema).value == {"tags": []}


@pytest.mark.parametrize(
    ("part", "text", "said"),
    [
        ({"type": "integer"}, "1.5", "Enter a whole number."),
        ({"type": "number", "maximum": 9}, "10", "Enter 9 or less."),
        ({"type": "string", "maxLength": 2}, "abc", "This is too long. Its greatest length is 2."),
        ({"type": "string", "pattern": "^A{2}", "examples": ["AA1"]}, "b", "should look like AA1"),
        ({"type": "string", "format": "email"}, "ana", "Enter an email address"),
        ({"type": "string", "pattern": "(?<"}, "b", "Raw words"),
        ({"type": "number", "minimum": 1}, "2", "Raw words"),
    ],
)
def test_a_validators_words_are_replaced_where_the_schema_explains_the_mistake(part, text, said):
    schema = {"properties": {"x": part}}
    form = post(SchemaForm(schema), {".x": text}, schema)
    form.add_errors([{"path": ["x"], "message": "raw words"}] * 2)
    ((message,),) = errors_of(form).values()
    assert said in message


def test_the_schemas_own_errors_go_to_the_deepest_field():
    form = post(SchemaForm(SCHEMA, initial={"order_id": "A", "amount": 1, "tags": ["a", "b"]}))
    form.add_errors(
        [
            {"path": ["tags", 1], "message": "too short"},
            {"path": ["extra", "x"], "message": "not a number"},
            {"path": [], "message": "does not add up"},
        ]
    )
    assert errors_of(form) == {
        "input": ["Does not add up"],
        "input.tags.1": ["Too short"],
        "input.extra": ["x: not a number"],
    }


@pytest.mark.parametrize("text", ["", "NaN", '"\\u0000"', '"\\ud800"', "[" * 200 + "]" * 200])
def test_raw_json_that_cannot_be_stored_is_refused(text):
    form = post(SchemaForm(SCHEMA), {"~mode": "json", "~raw": text})
    assert list(errors_of(form)) == ["input~raw"]


def test_raw_json_replaces_the_fields():
    form = post(SchemaForm(SCHEMA), {"~mode": "json", "~raw": '{"any": [1]}'})
    assert form.is_valid()
    assert form.value == {"any": [1]}


def test_a_task_without_a_schema_takes_text_or_nothing():
    assert post(SchemaForm(None), {"": "one\r\ntwo"}, schema=None).value == "one\ntwo"
    empty = post(SchemaForm(None), schema=None)
    assert empty.is_valid()
    assert empty.value is None


def test_help_texts_and_odd_keys_stay_text():
    schema = {"properties": {'a.b~"><i>': {"type": "string", "description": "<b>bold</b>"}}}
    form = SchemaForm(schema, initial={'a.b~"><i>': "x"})
    assert "<b>" not in str(form)
    assert "<i>" not in str(form)
    assert post(form, schema=schema).value == {'a.b~"><i>': "x"}


texts = st.text(' \n\ra<&"1é', max_size=4)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | texts,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["x", "y"]), inner, max_size=2)
    ),
    max_leaves=3,
)
orders = st.fixed_dictionaries(
    {"order_id": anything, "amount": anything},
    optional={
        "priority": st.just("high") | anything,
        "gift": anything,
        "wanted_on": st.just("2026-01-05") | anything,
        "call_at": st.just("2026-01-05T09:00:00Z") | anything,
        "address": st.fixed_dictionaries({"street": anything}) | anything,
        "lines": st.lists(st.fixed_dictionaries({"sku": texts}), max_size=2) | anything,
        "tags": anything,
        "extra": anything,
    },
)


@given(orders)
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
def test_an_untouched_form_gives_its_value_back(order):
    form = post(SchemaForm(SCHEMA, initial=order))
    assert errors_of(form) == {}
    assert form.value == order
