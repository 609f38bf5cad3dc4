"""The checks that the gate makes. Each raises RunBlocked, or returns whom it requires."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harnessweaver.contract.enums import GuardAction, HookPoint, PolicyEffect, TraceKind
from harnessweaver.contract.errors import ProviderError, ToolError
from harnessweaver.contract.policy import PolicyDecision, PolicyRequest, rule_name
from harnessweaver.contract.requests import Requirement
from harnessweaver.contract.tools import ToolCall, ToolInfo, ToolResult
from harnessweaver.engine.controls.bus import DEFAULT_TIMEOUT_SECONDS
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.checks import ask_policy
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Step
from harnessweaver.engine.state.halts import describe
from harnessweaver.engine.tools.invocation import transport_of
from harnessweaver.engine.waits.approval import FOR_CLIENT
from harnessweaver.engine.waits.requirements import Asking
from harnessweaver.spec.model.manifest import definition_digest
from harnessweaver.support.schemas import summarize
from harnessweaver.support.timeouts import within

SOURCE = "governor"
# A name that is in no manifest came from a model, and may be anything.
_LONGEST_NAME_SHOWN = 64


class InvalidArguments(Exception):
    """Raised in place of a block, where the model may try again."""


def shown(name: str) -> str:
    return name[:_LONGEST_NAME_SHOWN]


def not_run(call: ToolCall, error: str, reason: str) -> ToolResult:
    """What the model is told of a call that was never made."""
    output = {"error": error, "reason": reason}
    return ToolResult(call_id=call.id, output=output, is_error=True, untrusted=False)


def screen(step: Step, call: ToolCall) -> ToolResult | None:
    """Turns away what a model should never have sent, before any middleware sees it."""
    run = step.run
    if (call.id, call.name) in run.calls.unoffered and call.name not in run.plan.task.tools:
        reason = f"The model called {shown(call.name)}, which it was not offered."
        raise run.controls.blocked(SOURCE, "tool_not_offered", reason, step=1)
    if not call.malformed:
        return None
    run.timeline.note("tool_error", {"place": step.place}, reason="Malformed arguments")
    why = "The arguments were not a complete JSON object that fits the tool's schema."
    return not_run(call, "MalformedArguments", why)


def screen_for_client(step: Step, call: ToolCall) -> None:
    """A client offers what it likes, but a task that lists tools has no others with a manifest."""
    run, listed = step.run, step.run.plan.task.tools
    if FOR_CLIENT not in step.record.parts:
        step.add_part(FOR_CLIENT, FOR_CLIENT)
    if listed and call.name in run.plan.tools and call.name not in listed:
        reason = f"The task may not use {call.name}. Add it to tasks.{run.plan.name}.tools."
        raise run.controls.blocked(SOURCE, "tool_not_offered", reason, step=1)


async def look_up(run: Run, name: str, described_as: ToolInfo | None, *, has_backend: bool) -> Tool:
    """`described_as` is what a runner says of a tool of its own, which a manifest overrides."""

    def refuse(code: str, reason: str) -> Exception:
        return run.controls.blocked(SOURCE, code, reason, step=1, tool=shown(name))

    tool = run.plan.tools.get(name)
    if tool is None:
        if not has_backend:
            raise refuse("tool_unknown", f"No manifest describes a tool named {shown(name)}.")
        if run.plan.spec.tools.require_manifest:
            fix = "Write one, or set tools.require_manifest to false."
            raise refuse("manifest_required", f"The tool {shown(name)} has no manifest. {fix}")
        tool = Tool.without_manifest(name)
        if described_as is None:
            return tool
        return replace(tool, info=described_as.model_copy(update={"name": name}))
    if not tool.rules.enabled:
        raise refuse("tool_disabled", f"The tool {name} is disabled in its manifest.")
    if not tool.serves(run.env.tenant):
        raise refuse("tool_not_enabled", f"The tool {name} is not enabled for this tenant.")
    has_stand_in = has_backend or name in run.plan.components.overrides.tools
    if tool.rules.transport == "client" and not has_stand_in:
        reason = f"Only a client of the gateway's model door can run {name} (transport: client)."
        raise refuse("tool_runs_on_client", reason)
    pinned = tool.rules.definition_digest
    if pinned not in (None, tool.digest) or (not has_backend and await _changed(run, tool)):
        command = "import --update" if tool.rules.transport == "mcp" else "pin"
        fix = f"Review the change, then run `harnessweaver tools {command}`."
        raise refuse("digest_mismatch", f"The definition of {name} is not the pinned one. {fix}")
    return tool


async def _changed(run: Run, tool: Tool) -> bool:
    """Whether the server behind a tool now defines it differently than its manifest does."""
    if tool.rules.transport != "mcp" or run.state.rehearsal is not None:
        return False
    transport = transport_of(run.plan, tool)
    try:
        current = await within(tool.rules.timeout.total_seconds(), transport.current_definition())
    except (TimeoutError, ToolError) as error:
        message = f"The server of the tool {tool.name} can't be asked for its definition. {error}"
        raise ProviderError(message.strip(), retryable=True) from None
    return current is not None and definition_digest(current) != tool.digest


def check_arguments(run: Run, tool: Tool, call: ToolCall, *, may_mend: bool = False) -> None:
    if problems := tool.schema.errors(call.arguments):
        reason = f"The arguments don't fit the schema of {tool.name}: {summarize(problems)}"
        if may_mend:
            raise InvalidArguments(reason)
        raise run.controls.blocked(SOURCE, "schema_invalid", reason, step=2, errors=problems[:20])


async def apply_policy(run: Run, tool: Tool, call: ToolCall) -> list[Requirement]:
    plan = run.plan
    if not plan.policy_covers_tools:
        return []
    try:
        asking = ask_policy(plan.policy, run.env, HookPoint.TOOL_BEFORE, tool.info, call.arguments)
        decision = await within(DEFAULT_TIMEOUT_SECONDS, asking)
    except Exception as error:
        reason = f"The policy engine raised {describe(error)}"
        run.timeline.add(TraceKind.FAILURE, "policy", code="middleware_error", reason=reason)
        decision = PolicyDecision(effect=PolicyEffect.DENY, reason=reason)
    if decision.effect == PolicyEffect.ALLOW:
        return []
    if decision.effect == PolicyEffect.DENY:
        source, reason = _rule_source(decision.rule), decision.reason or "Policy denies this call"
        raise run.controls.blocked(source, "policy_denied", reason, step=3, rule=decision.rule)
    rules = {rule_name(rule, n): rule for n, rule in enumerate(plan.spec.policy.rules)}
    ask, requirements = Asking(run, tool, call), []
    for name in (decision.rule, *decision.also):
        rule = rules.get(name or "")
        given = decision.reason if name == decision.rule else rule and rule.reason
        reason = given or f"Policy rule {name} asks for approval"
        source = _rule_source(name)
        if rule is None:
            requirements += ask.require(source, reason)
        elif rule.stages and plan.spec.policy.default_effect == PolicyEffect.ALLOW:
            requirements += ask.stages(source, reason, rule.stages)
        else:
            # A match replaces the default effect, so here someone is asked even if no stage is.
            requirements += ask.require(
                source, reason, rule.approver_role, rule.quorum, rule.stages
            )
    return requirements


def _rule_source(name: str | None) -> str:
    return "policy.default_effect" if name is None else f"policy.rules[{name}]"


def standing_requirements(run: Run, tool: Tool, call: ToolCall) -> Iterator[Requirement]:
    plan, rule, risk = run.plan, tool.rules.approval, tool.info.risk
    ask = Asking(run, tool, call)
    if rule is not None and _approval_rule_applies(run, tool, call):
        condition = f" when {rule.when}" if rule.when else ""
        reason = rule.reason or f"{tool.name} needs approval{condition}"
        source = f"tools[{tool.name}].approval"
        if rule.stages:
            yield from ask.stages(source, reason, rule.stages)
        else:
            yield from ask.require(source, reason, rule.approver_role, rule.quorum)
    if plan.spec.tools.approval_by_risk.get(risk) == "required":
        source = f"tools.approval_by_risk.{risk}"
        yield from ask.require(source, f"Tools of {risk} risk need approval")
    if tool.name in plan.task.approvals.tools:
        source = f"tasks.{plan.name}.approvals.tools"
        yield from ask.require(source, f"In this task, {tool.name} needs approval")


def _approval_rule_applies(run: Run, tool: Tool, call: ToolCall) -> bool:
    if tool.needs_approval_when is None:
        return True
    request = PolicyRequest.of(run.env, HookPoint.TOOL_BEFORE, tool.info, call.arguments)
    condition = tool.needs_approval_when
    return condition.evaluate(request.variables(condition.variables)) is not False


def check_trifecta(run: Run, tool: Tool, call: ToolCall) -> list[Requirement]:
    labels, mode = run.env.labels, run.plan.spec.tools.trifecta
    if mode == "off" or not (tool.info.egress and labels.untrusted_seen and labels.private_seen):
        return []
    reason = (
        f"This run has seen untrusted content and private data, and {tool.name} can send data "
        "out: the lethal trifecta"
    )
    if mode == "block":
        raise run.controls.blocked("tools.trifecta", "trifecta", reason, step=4)
    return Asking(run, tool, call).require("tools.trifecta", reason)


async def consult_judge(run: Run, tool: Tool, call: ToolCall) -> list[Requirement]:
    judge = run.plan.judge
    if judge is None:
        return []
    ask = partial(Asking(run, tool, call).require, judge.source, stages=judge.item.stages)
    # The judge may be a model.
    arguments = await run.state.placeholders.conceal(call.arguments)
    text = json.dumps({"tool": call.name, "arguments": arguments}, ensure_ascii=False)
    try:
        verdict = await within(judge.timeout, judge.judge(text, run.state))
    except Exception as error:
        reason = f"The tool judge failed with {describe(error)}, so a person must decide"
        run.timeline.add(TraceKind.FAILURE, judge.source, code="middleware_error", reason=reason)
        return ask(reason) if judge.enforces else []
    if verdict is None:
        return []
    if verdict.action == GuardAction.BLOCK:
        raise run.controls.blocked(judge.source, "judge_blocked", verdict.reason, step=6)
    return ask(verdict.reason)
