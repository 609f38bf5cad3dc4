from pathlib import Path


def pay_back(order: str, usd: float) -> str:
    with Path("ledger.txt").open("a") as ledger:
        ledger.write(f"{order} {usd:g}\n")
    return f"Refunded {usd:g} dollars for order {order}."
