"""A stand-in for a language model: rules that look invoices up, pay them and report back."""

import json
import re
from typing import Any

import harnessweaver as hw

LABEL = "(Stand-in model)"

_INVOICE = re.compile(r"(?<![\w$€.,])\d{4}(?!\w|[.,]\d)")
_ACCOUNT = re.compile(r"\[IBAN_\d+\]")


@hw.provider(port="ModelProvider", name="standin", deterministic=True)
class StandIn:
    async def generate(self, request: hw.ModelRequest, env: hw.Envelope) -> hw.ModelResponse:
        asked = next(message for message in request.messages if message.role == "user")
        results = [json.loads(each.content) for each in request.messages if each.role == "tool"]
        turns = sum(message.role == "assistant" for message in request.messages)
        text, calls = _next_move(json.loads(asked.content)["message"], results, turns)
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


def _next_move(
    message: str, results: list[dict[str, Any]], turns: int
) -> tuple[str, list[tuple[str, dict[str, Any]]]]:
    if not (numbers := _INVOICE.findall(message)):
        return 'Which invoice should I pay? Try "Pay invoice 7783".', []
    if turns == 0:
        return "", [("lookup_invoice", {"invoice": number}) for number in numbers]
    found, paid = results[: len(numbers)], results[len(numbers) :]
    invoices = [each for each in found if "vendor" in each]
    if turns == 1 and invoices:
        account = {"iban": named[0]} if (named := _ACCOUNT.search(message)) else {}
        return "", [("pay_invoice", invoice | account) for invoice in invoices]
    missing = [each for each in found if each not in invoices]
    return " ".join(map(_describe, [*paid, *missing])), []


def _describe(result: dict[str, Any]) -> str:
    if "edited_arguments" in result:
        return f"An approver changed the payment. {_describe(result['result'])}"
    if "payment" in result:
        paid = "I paid {vendor} {amount:,.2f} {currency} for invoice {invoice} (payment {payment})."
        return paid.format(**result)
    return f"Nothing was paid. {result.get('message') or result.get('reason', '')}".strip()


plugin = hw.Plugin(namespace="payables", version="1.0.0", providers=(StandIn,))
