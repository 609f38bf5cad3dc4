import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, NotRequired
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    RootModel,
    Secret,
    SecretBytes,
    SecretStr,
    field_serializer,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from harnessweaver.errors import ValidationFailed
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.withheld import Withheld, completed

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


class Payment(BaseModel):
    model_config = ConfigDict(frozen=True)

    cents: int
    due: date = date(2026, 1, 5)
    _checked: bool = PrivateAttr(False)

    @field_validator("cents")
    @classmethod
    def _in_cents(cls, dollars):
        return dollars * 100

    @model_validator(mode="after")
    def _note(self):
        self._checked = True
        return self


class Priced(BaseModel):
    """Its validators can't take their own results."""

    model_config = ConfigDict(alias_generator=to_camel, extra="allow", strict=True)

    unit_price: Annotated[Decimal, BeforeValidator(lambda text: Decimal(text.split("$")[1]))]
    small: Annotated[int, Field(le=10), AfterValidator(lambda dollars: dollars * 100)]


class Login(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user: str = Field("nobody", serialization_alias="userName")
    token: SecretStr
    key: SecretBytes | None = None
    pin: Secret[int] | None = None
    note: str = Field("none", exclude=True)


class Telling(BaseModel):
    token: SecretStr
    cents: Cents

    @field_serializer("token")
    def _reveal(self, token):
        return token.get_secret_value()

    @field_serializer("cents")
    def _in_dollars(self, cents):
        return cents // 100


class Refund(BaseModel):
    kind: Literal["refund"]
    cents: Cents


class Charge(BaseModel):
    kind: Literal["charge"]
    cents: Cents


class Batch(BaseModel):
    moves: list[Annotated[Refund | Charge, Field(discriminator="kind")]]
    by_day: dict[date, tuple[Cents, ...]]
    logins: dict[str, Login]
    backup: Login = Field(exclude=True)


@dataclass(frozen=True)
class Line:
    cents: Cents
    token: SecretStr
    label: Annotated[str, Field(serialization_alias="Label")] = ""


class Row(TypedDict):
    cents: NotRequired[Cents]
    token: SecretStr


LOGIN = {"user": "ana", "token": "CANARY", "key": "CANARY", "pin": 7654321, "note": "aside"}
BATCH = {
    "moves": [{"kind": "charge", "cents": 5}, {"kind": "refund", "cents": 1}],
    "by_day": {"2026-01-05": [1, 2]},
    "logins": {"shop": LOGIN},
    "backup": LOGIN,
}


def after_storage(kind, given):
    shown, withheld = json.loads(json.dumps(kind.accept(given)))
    assert "CANARY" not in json.dumps(shown)
    assert "7654321" not in json.dumps(shown)
    return kind.rebuild(completed(shown, [Withheld(*part) for part in withheld]))


@pytest.mark.parametrize(
    ("python", "sent"),
    [
        (Payment, {"cents": 5}),
        (list[Payment], [{"cents": 5, "due": "2027-02-03"}]),
        (Priced, {"unitPrice": "$1.50", "small": 5, "more": 1}),
        (Login, LOGIN),
        (Telling, {"token": "CANARY", "cents": 5}),
        (Batch, BATCH),
        (Line, {"cents": 5, "token": "CANARY", "label": "a"}),
        (Row, {"cents": 5, "token": "CANARY"}),
        (RootModel[list[Cents]], [5]),
        (Cents, 5),
        (SecretStr, "CANARY"),
    ],
)
def test_an_input_comes_back_as_one_validation_gave_it(python, sent):
    kind = DataType.of(python)
    assert after_storage(kind, sent) == kind.parse(sent)


@pytest.mark.parametrize(("python", "sent"), [(list[Payment], [{"cents": 5}]), (Batch, BATCH)])
def test_an_instance_is_not_validated_again(python, sent):
    kind = DataType.of(python)
    assert after_storage(kind, kind.parse(sent)) == kind.parse(sent)


def test_a_made_up_default_stays_the_same():
    class Ticket(BaseModel):
        id: UUID = Field(default_factory=uuid4)
        cents: Cents

    shown, _ = DataType.of(Ticket).accept({"cents": 5})
    assert str(DataType.of(Ticket).rebuild(shown).id) == shown["id"]


def test_what_a_control_changed_stays_changed():
    kind = DataType.of(Login)
    shown, withheld = kind.accept(LOGIN)
    login = kind.rebuild(completed(shown | {"userName": "[NAME]", "token": "other"}, withheld))
    assert (login.user, login.token.get_secret_value(), login.note) == ("[NAME]", "other", "aside")


@pytest.mark.parametrize("changed", [{"cents": "[CARD]"}, {}])
def test_a_value_that_a_control_broke_is_refused_with_its_field(changed):
    with pytest.raises(ValidationFailed, match="cents"):
        DataType.of(Payment).rebuild(changed)
