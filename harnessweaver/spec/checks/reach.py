"""Whether a runner or an adapter fires every hook that the baseline and the budget rely on."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harnessweaver.contract.enums import Band, HookPoint
from harnessweaver.contract.errors import UnreachableHook
from harnessweaver.contract.hooks import STAGE_HOOKS
from harnessweaver.plugins.decorators import AdapterDef, MiddlewareDef, RunnerDef
from harnessweaver.spec.layering.layers import LayerKind

if TYPE_CHECKING:
    from harnessweaver.spec.effective import EffectiveSpec

_FIRED_FOR_EVERY_RUN = (
    HookPoint.RUN_START,
    HookPoint.APPROVAL_RESOLVED,
    HookPoint.RUN_ERROR,
    HookPoint.RUN_END,
)
_BUDGET_HOOKS = {
    "max_usd": (HookPoint.MODEL_BEFORE, HookPoint.MODEL_AFTER),
    "max_tokens": (HookPoint.MODEL_BEFORE, HookPoint.MODEL_AFTER),
    "max_model_calls": (HookPoint.MODEL_BEFORE,),
    "max_tool_calls": (HookPoint.TOOL_BEFORE,),
}


def check_reach(spec: "EffectiveSpec", firer: RunnerDef | AdapterDef, task: str | None) -> None:
    kind = "runner" if isinstance(firer, RunnerDef) else "adapter"
    for hook, source in _needs(spec, task):
        if hook in firer.reaches or hook in _FIRED_FOR_EVERY_RUN:
            continue
        origin = spec.origin(source)
        # A model client calls no tools, so it isn't refused over a cap on tool calls that came from
        # a built-in profile rather than from the spec's author.
        if kind == "adapter" and origin and origin.layer == LayerKind.BUILTIN:
            continue
        raise UnreachableHook(
            f"The {kind} {firer.name} doesn't fire {hook}, which {source}"
            f"{f' ({origin})' if origin else ''} needs. Use one that does.",
            hook=str(hook),
        )


def _needs(spec: "EffectiveSpec", task: str | None) -> Iterator[tuple[HookPoint, str]]:
    for stage, guards in spec.guardrails:
        for guard in guards:
            if guard.enabled and guard.band == Band.BASELINE:
                yield STAGE_HOOKS[stage], f"guardrails.{stage}[{guard.id}]"
    for item in spec.middleware:
        if item.enabled and item.band == Band.BASELINE:
            definition = spec.definition("middleware", item.use)
            declared = definition.hooks if isinstance(definition, MiddlewareDef) else ()
            for hook in item.hooks_among(declared):
                yield hook, f"middleware[{item.id}]"
    if task is not None and spec.tasks[task].tools:
        for rule in spec.policy.rules:
            origin = spec.origin(source := f"policy.rules[{rule.id}]")
            if origin and origin.band == Band.BASELINE:
                yield HookPoint(rule.hook), source
    budget = spec.run_budget(task)
    for name, hooks in _BUDGET_HOOKS.items():
        for hook in hooks if getattr(budget, name) is not None else ():
            yield hook, spec.budget_source(task, name)
