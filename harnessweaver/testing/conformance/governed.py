"""Runners and adapters are checked inside a real harness, with a witness on every hook."""

import asyncio
import inspect
from dataclasses import dataclass, field
from typing import Any

import harnessweaver as hw
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.hooks import EVENT_TYPES
from harnessweaver.testing.conformance import samples
from harnessweaver.testing.conformance.subject import NotChecked, Subject, expect, expect_type
from harnessweaver.testing.fakes import FakeTool
from harnessweaver.testing.harness import harness_for_test

_TASK = "check"
# The others fire only in runs that route, retrieve, stream, wait or fail.
_EVERY_RUN = {
    HookPoint.RUN_START,
    HookPoint.INPUT_BEFORE,
    HookPoint.MODEL_BEFORE,
    HookPoint.MODEL_AFTER,
    HookPoint.OUTPUT_BEFORE,
    HookPoint.RUN_END,
}
_TOOL_HOOKS = {HookPoint.TOOL_BEFORE, HookPoint.TOOL_AFTER}
# Shorter text could turn up in a log by chance.
_DISTINCTIVE_LENGTH = 12


@dataclass
class Witness:
    events: list[hw.HookEvent] = field(default_factory=list)
    hold_tools: bool = False

    async def see(self, event: hw.HookEvent, env: hw.Envelope) -> hw.Outcome | None:
        self.events.append(event)
        if self.hold_tools and isinstance(event, hw.ToolCallEvent) and event.approval is None:
            return hw.Suspend("The conformance suite holds this call.")
        return None

    def saw(self, hook: HookPoint) -> list[Any]:
        return [event for event in self.events if isinstance(event, EVENT_TYPES[hook])]

    @property
    def content(self) -> list[str]:
        """What the model was told and what it said."""
        said = [
            [event.response.text, *(message.content for message in event.request.messages)]
            for event in self.saw(HookPoint.MODEL_AFTER)
        ]
        return [text for texts in said for text in texts if len(text) >= _DISTINCTIVE_LENGTH]


async def observe(subject: Subject, *, hold_tools: bool = False) -> Witness:
    witness = Witness(hold_tools=hold_tools)
    async with _harness(subject, witness) as harness:
        if subject.kind == "adapter":
            await _call_stand_in(subject, harness)
        else:
            await _run_task(harness, _own_input(subject) or samples.TEXT)
    return witness


async def completes_a_run(subject: Subject) -> None:
    ends = (await observe(subject)).saw(HookPoint.RUN_END)
    expect(ends, "Its call went to no governed run.")


async def fires_its_hooks(subject: Subject) -> None:
    # An adapter's model is its sample's own, so nothing here can make it ask for a tool.
    provoked = _EVERY_RUN | _TOOL_HOOKS if subject.kind == "runner" else _EVERY_RUN
    if _own_input(subject):
        provoked -= {HookPoint.MODEL_BEFORE, HookPoint.MODEL_AFTER}
    witness = await observe(subject)
    silent = sorted(hook for hook in subject.definition.reaches & provoked if not witness.saw(hook))
    expect(
        not silent,
        f"It declares {', '.join(silent)} in reaches, which its sample never fired. Make every "
        "call through the context or binding, or leave the hook out of reaches.",
    )


async def goes_on_after_a_wait(subject: Subject) -> None:
    if HookPoint.TOOL_BEFORE not in subject.definition.reaches:
        raise NotChecked("It calls no tools.")
    straight, held = await observe(subject), await observe(subject, hold_tools=True)
    expect(
        len(held.saw(HookPoint.TOOL_AFTER)) == len(straight.saw(HookPoint.TOOL_AFTER)),
        "After an approval, it must finish the same tool calls as without a wait, once each.",
    )


def _harness(subject: Subject, witness: Witness) -> hw.Harness:
    watch = hw.middleware(hooks=HookPoint, fail_mode="closed", name="witness")(witness.see)
    own = hw.Plugin("conformance_suite", "1.0.0", middleware=(watch,))
    spec: dict[str, Any] = {
        "middleware": [{"use": "conformance_suite.witness"}],
        "tools": {"require_manifest": False},
    }
    if subject.kind == "runner":
        runner = {**subject.settings, "use": subject.name}
        spec["tasks"] = {_TASK: {"runner": runner, "tools": [samples.TOOL.name]}}
    return harness_for_test(
        spec,
        model=samples.ObligingModel(),
        tools=[FakeTool(samples.TOOL.name, samples.TEXT, side_effect="read")],
        plugins=[*subject.plugins, own],
    )


def _own_input(subject: Subject) -> object:
    """A runner that takes no plain text makes an input from a call of the suite's tool."""
    make = getattr(subject.definition.target, "sample_input", None)
    return make and make(samples.CALL)


async def _run_task(harness: hw.Harness, input: object) -> None:
    result = await harness.run(_TASK, input)
    for _ in range(20):
        if result.approval is None:
            break
        approval_id = result.approval.approval_id
        result = await harness.approve(result.run_id, approval_id, approver=samples.PRINCIPAL)
    why = f": {result.error.message}" if result.error else "."
    expect(result.ok, f"Its sample's run ended {result.status}{why}")


async def _call_stand_in(subject: Subject, harness: hw.Harness) -> None:
    expect(subject.definition.sample, "It needs sample=, a function that gives an AdapterSample.")
    sample = subject.definition.sample()
    expect_type(sample, hw.AdapterSample, "sample")
    stand_in = harness.instrument(sample.target, adapter=subject.name)
    # In a thread, as the target may be a sync client.
    returned = await asyncio.to_thread(sample.call, stand_in)
    if inspect.isawaitable(returned):
        await returned
