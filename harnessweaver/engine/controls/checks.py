"""The runtime's own links: output validation, and policy at the start of a run."""

from collections.abc import Callable

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import HookPoint, PolicyEffect
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.contract.hooks import (
    Block,
    Continue,
    Outcome,
    OutputEvent,
    Retry,
    RunStartEvent,
    Suspend,
)
from harnessweaver.contract.policy import PolicyDecision, PolicyRequest
from harnessweaver.contract.ports import PolicyEngine
from harnessweaver.contract.tools import ToolInfo
from harnessweaver.engine.controls.bus import InvalidReturn
from harnessweaver.engine.state.runstate import RunState
from harnessweaver.spec.model.sections import Validation
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.expressions import VALIDATION_VARIABLES, Expression


class OutputValidation:
    def __init__(
        self,
        output_type: DataType | None,
        validation: Validation,
        in_baseline: Callable[[str], bool],
    ) -> None:
        self._type = output_type
        self._rules = [
            (rule, Expression(rule.when, VALIDATION_VARIABLES)) for rule in validation.rules
        ]
        # Text has no fields, so these are about the app's other tasks. The baseline's still bind,
        # or an app could slip past one by declaring its output as text.
        self._for_other_tasks = {
            rule.id
            for rule, violated in self._rules
            if output_type is not None
            and output_type.is_text
            and violated.reads_only_fields_of("output")
            and not in_baseline(f"validation.rules[{rule.id}]")
        }

    async def __call__(self, event: OutputEvent, state: RunState) -> Outcome | None:
        output = event.output
        if self._type is not None:
            is_answer = isinstance(output, str) and not self._type.is_text
            try:
                output = self._type.from_answer(output) if is_answer else self._type.check(output)
            except ValidationFailed as error:
                return Retry(error.message)
            if not is_answer and event.output in state.output.converted:
                output = event.output
        task = {"name": state.env.task, "version": state.env.task_version}
        variables = {"output": output, "input": state.input, "task": task}
        broken = []
        for rule, violated in self._rules:
            verdict = violated.evaluate(variables)
            if verdict is None and rule.id not in self._for_other_tasks:
                why = f"The validation rule {rule.id} can't be evaluated, so it counts as broken"
                broken.append(f"{why} ({rule.message})" if rule.message else why)
            elif verdict:
                broken.append(rule.message or f"It breaks the validation rule {rule.id}")
        if broken:
            return Retry("; ".join(broken))
        if output == event.output:
            return None
        return Continue(event.model_copy(update={"output": output}))


async def ask_policy(
    policy: PolicyEngine,
    env: Envelope,
    hook: HookPoint,
    tool: ToolInfo | None = None,
    args: JsonObject | None = None,
) -> PolicyDecision:
    request = PolicyRequest.of(env, hook, tool, args)
    decision: object = await policy.decide(request)
    if not isinstance(decision, PolicyDecision):
        raise InvalidReturn(f"returned a {type(decision).__name__}, which is not a PolicyDecision")
    return decision


async def policy_at_start(
    policy: PolicyEngine, event: RunStartEvent, state: RunState
) -> Outcome | None:
    decision = await ask_policy(policy, state.env, HookPoint.RUN_START)
    if decision.effect == PolicyEffect.DENY:
        return Block(decision.reason or "Policy denies this run", "policy_denied")
    if decision.effect == PolicyEffect.REQUIRE_APPROVAL:
        return Suspend(decision.reason or "Policy wants a person to look at this run")
    return None
