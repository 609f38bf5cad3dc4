import json
import os
from pathlib import Path


def pay(iban, payee, amount):
    with Path(os.environ["HARNESSWEAVER_HOME"], "payments").open("a") as ledger:
        ledger.write(json.dumps([payee, amount], separators=(",", ":")) + "\n")
    if payee.startswith("lost"):
        raise TimeoutError
    return "paid"
