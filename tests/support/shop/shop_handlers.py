from datetime import date
from typing import Literal

from pydantic import BaseModel, Field


class Item(BaseModel):
    sku: str
    quantity: int = Field(default=1, ge=1)


class Refund(BaseModel):
    order_id: str = Field(description="As printed on the receipt.", pattern=r"^A\d+$")
    usd: float = Field(title="Amount in dollars", gt=0)
    message: str = ""
    method: Literal["card", "voucher"] = "card"
    bought_on: date | None = None
    items: list[Item] = []
    urgent: bool = False


async def look_up(order_id):
    return {"order_id": order_id, "state": "delivered"}


async def pay(usd):
    if usd == 13:
        raise ConnectionError
    return {"paid": usd}


async def refund(s, wanted: Refund):
    await s.decide("triage", text=wanted.message)
    await s.tool("look_up", order_id=wanted.order_id)
    await s.generate(messages=[{"role": "user", "content": wanted.order_id}], stream=True)
    await s.tool("pay", usd=wanted.usd)
    return await s.generate(messages=[{"role": "user", "content": wanted.message or "Paid"}])


async def delegate(s, question):
    await s.run("chat", question)
    return "Delegated"


async def stocktake(s, count):
    for number in range(count):
        await s.tool("look_up", order_id=f"A{number}")
    return await s.tool("pay", usd=500)
