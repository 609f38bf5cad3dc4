"""A small refund desk for the engine's tests: a scripted model, and a payment tool that counts."""

import copy
import json

import harnessweaver as hw
from harnessweaver.engine import Overrides, Runtime
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.spec import spec_from_mapping
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.testing import FakeTool, scripted, tool_call

FINANCE = hw.Principal(id="fin", roles=("finance",))
SECOND = hw.Principal(id="second", roles=("finance",))
CLERK = hw.Principal(id="clerk")
AMOUNT = {
    "type": "object",
    "properties": {"usd": {"type": "number"}, "note": {"type": "string"}},
    "required": ["usd"],
    "additionalProperties": False,
}


def refund_tool(result="paid", **fields):
    defaults = {
        "input_schema": AMOUNT,
        "side_effect": "write_external",
        "approval": {"when": "args.usd > 100", "approver_role": "finance"},
    }
    return FakeTool("refund", result, **(defaults | fields))


def handled_by(handler, **task):
    """The `tasks` section for a session handler."""
    return {"refund": {"runner": {"use": "session", "handler": handler}, **task}}


class Desk:
    """`restart` keeps only the store, the clock, and the outside world."""

    def __init__(self, *replies, store=None, refund=None, tools=(), items=None, **sections):
        self.model = scripted(*(replies or ["done"]))
        self.refund = refund or refund_tool()
        self.email = FakeTool("email", "sent", side_effect="write_external")
        self.tools = [self.refund, self.email, *tools]
        self.store = store or MemoryStore()
        self.clock = hw.FakeClock()
        self.plugin = hw.Plugin("desk", "1.0.0", **(items or {}))
        self.sections = {"tasks": {"refund": {"tools": [t.name for t in self.tools]}}, **sections}
        self.restart()

    def restart(self, **changed_sections):
        self.sections |= changed_sections
        spec = spec_from_mapping(
            {"metadata": {"name": "desk"}, **copy.copy(self.sections)},
            plugins=[self.plugin],
            tools=[tool.manifest() for tool in self.tools],
        )
        handlers = {tool.name: tool.handler() for tool in self.tools}
        overrides = Overrides(model=self.model, tools=handlers)
        self.runtime = Runtime(spec, clock=self.clock, store=self.store, overrides=overrides)
        self.harness = hw.Harness(self.runtime)
        return self.harness

    @property
    def paid(self):
        return [call["usd"] for call in self.refund.calls]

    async def run(self, input="Please refund me.", **options):
        return await self.harness.run("refund", input, **({"principal": CLERK} | options))

    async def answer(self, waiting, decision="approve", *, request=0, by=FINANCE, **options):
        approval_id = waiting.approvals[request].approval_id
        return await self.harness.approve(
            waiting.run_id, approval_id, decision, approver=by, **options
        )


async def told_by(manifest):
    """What a model is told when it calls a tool through the tool's own transport."""
    tool = ToolManifest.model_validate(manifest)
    model = scripted(tool_call(tool.name, usd=5), "done")
    spec = spec_from_mapping({"tasks": {"t": {"tools": [tool.name]}}}, tools=[tool])
    async with hw.Harness(Runtime(spec, overrides=Overrides(model=model))) as harness:
        await harness.run("t", "go")
    return json.loads(model.requests[-1].messages[-1].content)


def cause(result):
    return result.error.details.get("code") if result.error else None


def notes(result, code):
    return [event for event in result.trace if event.kind == "note" and event.code == code]
