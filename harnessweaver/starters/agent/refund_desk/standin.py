"""A stand-in for a language model: rules that look orders up, refund them and report back."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from typing import Any

import harnessweaver as hw
from refund_desk.reading import Request, read

LABEL = "(Stand-in model)"


@hw.provider(port="ModelProvider", name="standin", deterministic=True)
class StandIn:
    async def generate(self, request: hw.ModelRequest, env: hw.Envelope) -> hw.ModelResponse:
        # In a conversation, it reads only the latest turn.
        said = [at for at, message in enumerate(request.messages) if message.role == "user"]
        asked, *since = request.messages[max(said, default=0) :]
        results = [_as_object(each.content) for each in since if each.role == "tool"]
        turns = sum(message.role == "assistant" for message in since)
        words = _as_object(asked.content).get("message", "")
        text, calls = _next_move(read(str(words)), results, turns)
        if {name for name, _ in calls} - {tool.name for tool in request.tools}:
            text, calls = "For that I need the tools lookup_order and refund.", []
        size = sum(len(message.content) for message in request.messages)
        return hw.ModelResponse(
            model="stand-in",
            text=text and f"{LABEL} {text}",
            tool_calls=tuple(
                hw.ToolCall(id=f"call_{turns}_{number}", name=name, arguments=arguments)
                for number, (name, arguments) in enumerate(calls)
            ),
            usage=hw.Usage(input_tokens=size // 4, output_tokens=len(f"{text}{calls}") // 4),
        )

    async def stream(
        self, request: hw.ModelRequest, env: hw.Envelope
    ) -> AsyncIterator[hw.StreamChunk | hw.ModelResponse]:
        response = await self.generate(request, env)
        for index, word in enumerate(re.findall(r"\S+\s*", response.text)):
            await asyncio.sleep(0 if isinstance(env.clock, hw.FakeClock) else 0.02)
            yield hw.StreamChunk(index=index, delta=word)
        yield response


def _as_object(content: str) -> dict[str, Any]:
    """The task's input and its tools' results are JSON. Through a gateway they may be words."""
    try:
        value = json.loads(content)
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {"message": content}


def _next_move(
    request: Request, results: list[dict[str, Any]], turns: int
) -> tuple[str, list[tuple[str, dict[str, Any]]]]:
    if not request.orders:
        return 'Which order is this about? Try "Refund $250 for order A1042".', []
    if turns == 0:
        return "", [("lookup_order", {"order_id": order}) for order in request.orders]
    orders, paid = results[: len(request.orders)], results[len(request.orders) :]
    said, calls = [], []
    for position, order in enumerate(orders):
        if "total_usd" not in order or not request.wants_refund:
            said.append(_describe(order))
        elif 0 < (amount := request.amount_for(order, position)) <= order["refundable_usd"]:
            whole = int(amount) if amount == int(amount) else amount
            arguments = {"order_id": order["order_id"], "amount_usd": whole}
            arguments |= {"iban": request.account} if request.account else {}
            calls.append(("refund", arguments | {"reason": request.reason}))
        else:
            said.append(f"I can't refund ${amount:,.2f}. {_describe(order)}")
    if turns == 1 and calls:
        return "", calls
    return " ".join([*map(_describe, paid), *said]), []


def _describe(result: dict[str, Any]) -> str:
    if "edited_arguments" in result:
        return f"An approver changed the request. {_describe(result['result'])}"
    if "refund_id" in result:
        account = " to {iban}" if result.get("iban") else ""
        paid = "I refunded ${amount_usd:,.2f} on order {order_id}"
        return (paid + account + " (refund {refund_id}).").format(**result)
    if "result" in result:
        return _describe(result["result"])
    if "message" in result:
        return f"{'Nothing was paid. ' if 'error' in result else ''}{result['message']}"
    if "item" in result:
        summary = "Order {order_id} ({item}) cost ${total_usd:,.2f}"
        return (summary + ", of which ${refundable_usd:,.2f} is refundable.").format(**result)
    return "That didn't go through."


plugin = hw.Plugin(namespace="refund_desk", version="1.0.0", providers=(StandIn,))
