"""An app whose input type converts, hides and renames its fields."""

from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, BaseModel, Field, SecretStr

if TYPE_CHECKING:
    from harnessweaver import Session

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]
SENT = {"cents": 5, "token": "CANARY-1", "payee": "Ana", "note": "Ask ana@shop.example"}


class Refund(BaseModel):
    cents: Cents
    token: SecretStr
    payee: str = Field("nobody", serialization_alias="payeeName")
    note: str = Field("none", exclude=True)


class Receipt(BaseModel):
    payee: str = "Ana"
    cents: Cents


def refund_desk(seen):
    """Its handlers put what they are given in `seen`."""

    async def typed(s: "Session", input: Refund):
        seen.append((input.cents, input.token.get_secret_value(), input.payee, input.note))
        await s.tool("pay", cents=input.cents)
        return "Paid"

    async def plain(s, input):
        seen.append(input)

    async def parent(s, input: Refund):
        await s.run("plain", input)

    def task(handler):
        return {"runner": {"use": "session", "handler": handler}, "input": Refund}

    return {
        "models": {"provider": "scripted", "replies": ["Done"]},
        "observability": {"capture_content": True},
        "tasks": {
            "typed": task(typed) | {"tools": ["pay"], "approvals": {"tools": ["pay"]}},
            "plain": task(plain),
            "parent": task(parent),
            "direct": {"input": Refund},
        },
    }
