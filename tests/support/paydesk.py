"""A small app for real processes, with a ledger that is kept outside our database.

`refund` pays after an approval, `tip` pays at once, and `slow` waits at a gate and then pays.
"""

import asyncio
import json
import os
from pathlib import Path

from tests.support.server import wait_until


def pay(order: str, usd: float, idempotency_key: str):
    with Path(os.environ["PAYDESK"], "ledger").open("a") as ledger:
        ledger.write(f"{order}\n")
    return {"paid": usd}


async def gate(order: str):
    Path(os.environ["PAYDESK"], f"at-gate-{order}").touch()
    while not Path(os.environ["PAYDESK"], "open").exists():
        await asyncio.sleep(0.02)
    return "through"


async def refund(session, order):
    return await session.tool("pay", order=order, usd=500)


async def tip(session, order):
    return await session.tool("pay", order=order, usd=5)


async def slow(session, order):
    await session.tool("gate", order=order)
    return await tip(session, order)


def _manifest(name, **spec):
    spec = {"handler": f"{__name__}:{name}", "description": name, "timeout": "5m", **spec}
    return {
        "apiVersion": "harnessweaver/v1",
        "kind": "Tool",
        "metadata": {"name": name},
        "spec": spec,
    }


class PayDesk:
    """Processes need `env`; in this one, set it with monkeypatch."""

    def __init__(self, folder, name="paydesk", **sections):
        self.folder = Path(folder) / name
        self.folder.mkdir()
        self.env = {"PAYDESK": str(self.folder)}
        self.spec = self.folder / "harness.yaml"
        approval = {"when": "args.usd > 100", "approver_role": "finance"}
        tasks = {
            task: {
                "runner": {"use": "session", "handler": f"{__name__}:{task}"},
                "tools": ["pay", "gate"],
            }
            for task in ("refund", "tip", "slow")
        }
        files = {
            "pay.tool.yaml": _manifest("pay", side_effect="write_external", approval=approval),
            "gate.tool.yaml": _manifest("gate", side_effect="read"),
            "harness.yaml": {
                "apiVersion": "harnessweaver/v1",
                "kind": "Harness",
                "metadata": {"name": name},
                "tools": {"manifests": ["*.tool.yaml"]},
                "state": {"use": "django.store"},
                "tasks": tasks,
                **sections,
            },
        }
        for file, content in files.items():
            (self.folder / file).write_text(json.dumps(content, indent=1))

    @property
    def payments(self):
        ledger = self.folder / "ledger"
        return sorted(ledger.read_text().split()) if ledger.exists() else []

    @property
    def at_gate(self):
        return sorted(path.name.removeprefix("at-gate-") for path in self.folder.glob("at-gate-*"))

    def open_gate(self):
        (self.folder / "open").touch()


def start(api, task, order):
    response = api.post("runs", json={"task": task, "input": order})
    assert response.status_code == 202, response.text
    return response.json()["run_id"]


def wait_for(api, run_id, status):
    def reached():
        run = api.get(f"runs/{run_id}").json()
        return run if run.get("status") == status else None

    return wait_until(reached, f"{run_id} to be {status}")


def approve(api, run):
    response = api.post(f"approvals/{run['approval']['approval_id']}", json={"decision": "approve"})
    assert response.is_success, response.text
