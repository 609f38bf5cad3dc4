"""The app that faults are tried on, and its outside world: a log kept apart from our database.

Each task looks an order up, sends an email and pays, through another runner. An order is a name
that ends in its amount, such as `direct-7-500`. Over 100 needs an approval. The email takes an
idempotency key. The payment takes none, so nothing but the runtime keeps it from happening twice.
"""

import asyncio
import json
import os
import random
from collections import defaultdict
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, NamedTuple

import harnessweaver as hw

APPROVAL_LIMIT = 100
TOOLS = ("look", "email", "pay")


class Line(NamedTuple):
    what: str
    detail: str = ""


class World:
    """Processes find it through the variable CHAOS_WORLD."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(os.environ["CHAOS_WORLD"])

    def log(self, order: str, what: str, detail: str = "") -> None:
        with (self.folder / "log").open("a") as file:
            file.write(f"{order} {what} {detail}\n")

    def read(self) -> defaultdict[str, list[Line]]:
        orders: defaultdict[str, list[Line]] = defaultdict(list)
        with (self.folder / "log").open("a+") as file:
            file.seek(0)
            for line in file.read().split("\n")[:-1]:
                order, what, detail = line.split(" ", 2)
                orders[order].append(Line(what, detail))
        return orders

    def count(self, order: str, what: str) -> int:
        return sum(line.what == what for line in self.read()[order])

    async def next_payer(self) -> int:
        """Waits until a payment is under way, and returns the id of the process that makes it."""
        with (self.folder / "log").open("a+") as file:
            while True:
                for line in file.read().split("\n")[:-1]:
                    if " pay " in line:
                        return int(line.split()[-1])
                await asyncio.sleep(0.01)

    def hold(self, order: str, what: str) -> Path:
        """A call takes effect, but doesn't return while this file exists."""
        return self.folder / f"hold-{order}-{what}"

    async def call(self, order: str, what: str, detail: str = "") -> None:
        self.log(order, what, detail)
        await asyncio.sleep(float(os.environ.get("CHAOS_CALL_SECONDS", "0")))
        while self.hold(order, what).exists():  # noqa: ASYNC110 (another process removes it)
            await asyncio.sleep(0.02)


def release() -> int:
    """Which deploy this process runs. Odd and even ones shape the same calls differently."""
    return int(os.environ.get("CHAOS_RELEASE", "0"))


def amount_of(order: str) -> int:
    return int(order.rpartition("-")[2])


async def look(order: str) -> str:
    await World().call(order, "look")
    return "found"


async def email(order: str, idempotency_key: str) -> str:
    await World().call(order, "email", idempotency_key)
    return "sent"


async def pay(order: str, usd: int) -> str:
    await World().call(order, "pay", str(os.getpid()))
    return "paid"


@hw.provider(port="ModelProvider", name="model")
class Model:
    """Asks for all three tools where it is offered any, and otherwise answers."""

    async def generate(self, request: hw.ModelRequest, env: hw.Envelope) -> hw.ModelResponse:
        question = next(each.content for each in request.messages if each.role == "user")
        order, _, topic = question.partition(" ")
        wants_tools = bool(request.tools) and request.messages[-1].role == "user"
        await World().call(order, "model", topic or ("tools" if wants_tools else "answer"))
        if not wants_tools:
            return hw.ModelResponse(text=f"done {order}")
        calls = (hw.ToolCall(id=name, name=name, arguments=_for(name, order)) for name in TOOLS)
        return hw.ModelResponse(tool_calls=tuple(calls))

    async def stream(
        self, request: hw.ModelRequest, env: hw.Envelope
    ) -> AsyncIterator[hw.StreamChunk | hw.ModelResponse]:
        yield hw.StreamChunk(index=0, delta="done ")
        yield await self.generate(request, env)


plugin = hw.Plugin(namespace="chaos", version="1.0.0", providers=(Model,))


def _for(tool: str, order: str) -> dict[str, Any]:
    return {"order": order, "usd": amount_of(order)} if tool == "pay" else {"order": order}


async def _ask(s: hw.Session, order: str, topic: str, *, stream: bool = False) -> Any:
    return await s.generate(messages=[hw.Message.user(f"{order} {topic}")], stream=stream)


async def in_session(s: hw.Session, order: str) -> Any:
    await s.decide("triage", text=order)
    await s.context("handbook").fetch("refund")
    await s.memory.put("latest", order)
    await _ask(s, order, "plan")
    for tool in ("email", "look", "pay") if release() % 2 else TOOLS:
        await s.tool(tool, **_for(tool, order))
    return await _ask(s, order, "answer")


async def in_parallel(s: hw.Session, order: str) -> Any:
    """Its calls come in another order on every pass, and in another shape in every release."""

    async def call(tool: str) -> Any:
        await asyncio.sleep(random.uniform(0, 0.05))
        return await s.tool(tool, **_for(tool, order))

    async def look_then_pay() -> Any:
        await asyncio.wait_for(call("look"), 300)
        return await call("pay")

    if release() % 2:
        async with asyncio.TaskGroup() as group:
            group.create_task(call("pay"))
            group.create_task(asyncio.wait_for(call("email"), 300))
            group.create_task(_ask(s, order, "plan"))
    else:
        others = asyncio.gather(call("email"), _ask(s, order, "plan"))
        await asyncio.gather(look_then_pay(), others)
    return await _ask(s, order, "answer")


async def with_child(s: hw.Session, order: str) -> Any:
    await _ask(s, order, "plan")
    child = await s.run("direct", order)
    if not child.ok:
        raise hw.errors.RunBlocked("The refund was not made.", code="child_stopped")
    return await _ask(s, order, "report")


async def streamed(s: hw.Session, order: str) -> Any:
    return await _ask(s, order, "answer", stream=True)


async def only_pay(s: hw.Session, order: str) -> Any:
    return await s.tool("pay", **_for("pay", order))


async def rationed(s: hw.Session, order: str) -> Any:
    return await s.tool("look_sparingly", order=order)


async def check_step(s: hw.Session, inputs: dict[str, Any]) -> None:
    await _ask(s, inputs["input"], "plan")
    await s.tool("look", order=inputs["input"])


async def email_step(s: hw.Session, inputs: dict[str, Any]) -> None:
    await s.tool("email", order=inputs["input"])


async def pay_step(s: hw.Session, inputs: dict[str, Any]) -> Any:
    await s.tool("pay", **_for("pay", inputs["input"]))
    return await _ask(s, inputs["input"], "answer")


def _manifest(name: str, handler: str, **rules: Any) -> dict[str, Any]:
    spec = {"handler": f"{__name__}:{handler}", "description": name, "timeout": "5m", **rules}
    return {
        "apiVersion": "harnessweaver/v1",
        "kind": "Tool",
        "metadata": {"name": name},
        "spec": spec,
    }


def task(runner: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"runner": runner, "tools": list(TOOLS), **more}


def _handled_by(handler: str, **more: Any) -> dict[str, Any]:
    return task({"use": "session", "handler": f"{__name__}:{handler}"}, **more)


def write_spec(
    folder: Path, tasks: dict[str, Any] | None = None, *, release: int = 0, **sections: Any
) -> Path:
    """The folder also serves as the World's."""
    gate = {"when": f"args.usd > {APPROVAL_LIMIT}", "approver_role": "finance"}
    # Every release renames the steps that write.
    email, pay = (f"{name}_{release}" if release else name for name in ("email", "pay"))
    steps = [
        {"id": "check", "handler": f"{__name__}:check_step"},
        {"id": email, "handler": f"{__name__}:email_step"},
        {"id": pay, "handler": f"{__name__}:pay_step", "needs": ["check", email]},
    ]
    rule = {"when": "true", "choice": "refund"}
    files = {
        "look.tool.yaml": _manifest("look", "look", side_effect="read"),
        "sparing.tool.yaml": _manifest(
            "look_sparingly", "look", side_effect="read", rate_limit={"per_tenant": "5/h"}
        ),
        "email.tool.yaml": _manifest("email", "email", side_effect="write_external"),
        "pay.tool.yaml": _manifest("pay", "pay", side_effect="write_external", approval=gate),
        "harness.yaml": {
            "apiVersion": "harnessweaver/v1",
            "kind": "Harness",
            "metadata": {"name": "chaos-desk"},
            "plugins": {"local": [__name__]},
            "models": {"provider": "chaos.model", "default": "stand-in"},
            "tools": {"manifests": ["*.tool.yaml"]},
            "routing": {
                "triage": {"options": ["refund"], "cascade": [{"use": "rules", "rules": [rule]}]}
            },
            "context": {"handbook": {"use": "memory", "items": [{"id": "a", "content": "refund"}]}},
            "tasks": {
                "direct": task({"use": "direct"}),
                "session": _handled_by("in_session"),
                "workflow": task({"use": "workflow", "steps": steps}),
                "parallel": _handled_by("in_parallel"),
                "child": _handled_by("with_child"),
                "payment": _handled_by("only_pay"),
                "streamed": _handled_by("streamed"),
                "rationed": _handled_by("rationed", tools=["look_sparingly"]),
                **(tasks or {}),
            },
            **sections,
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1))
    return folder / "harness.yaml"


def enrol(site: Any) -> dict[str, str]:
    """Migrate a Site's database, and return the API keys of a clerk and two approvers."""
    printed = site.django(
        "from dashboard.core.schema import migrate; migrate()\n"
        "from dashboard.tenancy import enrolment, keys, models\n"
        "for name, roles in {'clerk': [], 'fay': ['finance'], 'fred': ['finance']}.items():\n"
        "    allow = ['run', 'view', 'approve', 'manage']\n"
        "    row = enrolment.add_principal('acme', name, roles=roles, allow=allow)\n"
        "    print(name, keys.issue_key(models.ApiKey(principal=row), by='chaos'))\n"
    )
    return dict(line.split() for line in printed.splitlines())
