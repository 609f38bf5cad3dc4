from datetime import date

import pytest
from pydantic import BaseModel, ConfigDict, Field, field_validator

from harnessweaver.errors import SpecError, ValidationFailed
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.schemas import Schema


class Invoice(BaseModel):
    model_config = ConfigDict(strict=True)

    due: date
    total_usd: float = Field(alias="totalUsd")
    payee: str = "nobody"

    @field_validator("payee")
    @classmethod
    def _known(cls, payee):
        if payee.startswith("CANARY"):
            raise ValueError(f"{payee} is not a known payee")
        return payee


INVOICE = {"due": "2026-01-05", "totalUsd": 2.5, "payee": "nobody"}
SCHEMA = {
    "type": "object",
    "properties": {"kind": {"enum": ["a"]}, "lines": {"items": {"type": "number"}}},
    "required": ["total"],
    "additionalProperties": False,
}


def test_a_python_type_goes_to_json_and_back():
    kind = DataType.of(Invoice)
    invoice = kind.parse(INVOICE)
    assert invoice.due == date(2026, 1, 5)
    assert kind.check(invoice) == kind.check({"due": "2026-01-05", "total_usd": 2.5}) == INVOICE


@pytest.mark.parametrize("wrapper", ["{}", "```json\n{}\n```", "```{}```", "Here it is: {} Done."])
def test_an_answer_may_wrap_its_json(wrapper):
    answer = wrapper.format('{"due": "2026-01-05", "totalUsd": 2.5}')
    assert DataType.of(Invoice).from_answer(answer) == INVOICE


def test_text_answers_are_kept_as_they_are():
    assert DataType.of(str).from_answer('"42"') == '"42"'
    choice = DataType.of({"type": "string", "enum": ["yes", "no"]})
    assert [choice.from_answer(text) for text in ('"yes"', "no\n")] == ["yes", "no"]


@pytest.mark.parametrize("answer", ["no JSON here", "NaN", pytest.param("[" * 5000, id="deep")])
def test_an_answer_without_json_fails(answer):
    with pytest.raises(ValidationFailed, match="not valid JSON"):
        DataType.of(float).from_answer(answer)


@pytest.mark.parametrize(
    ("source", "value", "paths"),
    [
        (Invoice, {"due": "CANARY", "payee": "CANARY 2"}, [["due"], ["payee"], ["totalUsd"]]),
        (
            SCHEMA,
            {"kind": "CANARY", "lines": [1, "CANARY"], "more": "CANARY"},
            [["kind"], ["lines", 1], ["more"], ["total"]],
        ),
    ],
)
def test_errors_name_fields_and_never_values(source, value, paths):
    with pytest.raises(ValidationFailed) as caught:
        DataType.of(source).check(value)
    assert sorted(error["path"] for error in caught.value.details["errors"]) == paths
    assert "CANARY" not in str(caught.value.to_info())


def test_a_schema_reads_no_file(tmp_path):
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(SpecError, match="not a valid JSON Schema"):
        Schema({"$ref": (tmp_path / "other.json").as_uri()})


def test_a_schema_takes_text_that_utf_8_cannot_hold():
    assert Schema({"type": "string", "minLength": 1}).errors("\ud800") == []
