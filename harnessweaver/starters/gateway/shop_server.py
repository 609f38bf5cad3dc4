"""Stands for the MCP server that you have already. It knows nothing of HarnessWeaver."""

from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from pydantic import Field

ORDERS = {"A1041": ("Desk lamp", 64), "A1042": ("Standing desk", 1249)}
LEDGER = Path("refunds.log")

server = MCPServer("shop", log_level="WARNING")


@server.tool()
def lookup_order(order: Annotated[str, Field(examples=["A1042"])]) -> dict[str, str | float]:
    """Find an order, with what it cost."""
    if order not in ORDERS:
        return {"problem": f"There is no such order. Try {' or '.join(ORDERS)}."}
    item, usd = ORDERS[order]
    return {"order": order, "item": item, "usd": usd}


@server.tool()
def refund(order: str, usd: float) -> dict[str, str | float]:
    """Pay money back to the customer of an order."""
    if order not in ORDERS or not 0 < usd <= ORDERS[order][1]:
        return {"problem": "Nothing was paid. Check the order and the amount."}
    with LEDGER.open("a", encoding="utf-8") as ledger:
        ledger.write(f"{order} {usd:.2f}\n")
    return {"order": order, "refunded_usd": usd}


if __name__ == "__main__":
    server.run()
