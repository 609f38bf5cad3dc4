"""Steps 1 to 6 of the governor: may this call run, and who must agree first?"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from harnessweaver.contract.durable import RateLimit
from harnessweaver.contract.enums import GuardAction, HookPoint, PolicyEffect, TraceKind
from harnessweaver.contract.errors import ProviderError, ToolError
from harnessweaver.contract.policy import PolicyDecision, PolicyRequest, rule_name
from harnessweaver.contract.requests import Demand
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.controls.bus import DEFAULT_TIMEOUT_SECONDS
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.checks import ask_policy
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.halts import describe
from harnessweaver.engine.waits.asking import demand
from harnessweaver.spec.model.manifest import definition_digest
from harnessweaver.support.schemas import summarize
from harnessweaver.support.timeouts import within

_SOURCE = "governor"
# A name that is in no manifest came from a model, and may be anything.
_LONGEST_NAME_SHOWN = 64


@dataclass(slots=True)
class Assessment:
    tool: Tool
    demands: list[Demand] = field(default_factory=list)
    # The first step that asked for a person.
    step: int | None = None
    holds_rate: bool = False

    def add(self, step: int, wish: Demand) -> None:
        self.demands.append(wish)
        self.step = self.step or step


def shown(name: str) -> str:
    return name[:_LONGEST_NAME_SHOWN]


async def assess(
    run: Run, call: ToolCall, rate_token: str, *, has_backend: bool, tool: Tool | None = None
) -> Assessment:
    """Raises RunBlocked. A caller that doesn't go on to make the call must `give_back`."""
    assessment = await check_rules(run, call, has_backend=has_backend, tool=tool)
    await _reserve_rate(run, assessment, rate_token)
    try:
        await _consult_judge(run, call, assessment)
    except BaseException:
        await give_back(run, assessment, rate_token)
        raise
    return assessment


async def check_rules(
    run: Run, call: ToolCall, *, has_backend: bool, tool: Tool | None = None
) -> Assessment:
    """Steps 1 to 4, which change nothing. A `tool` that is given isn't looked up."""
    tool = tool or await _look_up(run, call.name, has_backend=has_backend)
    if problems := tool.schema.errors(call.arguments):
        reason = f"The arguments don't fit the schema of {tool.name}: {summarize(problems)}"
        raise run.blocked(_SOURCE, "schema_invalid", reason, step=2, errors=problems[:20])
    assessment = Assessment(tool)
    await _apply_policy(run, call, assessment)
    for wish in _standing_demands(run, call, tool):
        assessment.add(3, wish)
    _check_trifecta(run, assessment)
    return assessment


async def give_back(run: Run, assessment: Assessment, rate_token: str) -> None:
    if assessment.holds_rate:
        assessment.holds_rate = False
        await run.patiently(lambda: run.runtime.store.release_rate(rate_token))


async def _look_up(run: Run, name: str, *, has_backend: bool) -> Tool:
    def refuse(code: str, reason: str) -> Exception:
        return run.blocked(_SOURCE, code, reason, step=1, tool=shown(name))

    tool = run.plan.tools.get(name)
    if tool is None:
        if not has_backend:
            raise refuse("tool_unknown", f"No manifest describes a tool named {shown(name)}.")
        if run.plan.spec.tools.require_manifest:
            fix = "Write one, or set tools.require_manifest to false."
            raise refuse("manifest_required", f"The tool {shown(name)} has no manifest. {fix}")
        return Tool.without_manifest(name)
    if not tool.rules.enabled:
        raise refuse("tool_disabled", f"The tool {name} is disabled in its manifest.")
    if not tool.serves(run.env.tenant):
        raise refuse("tool_not_enabled", f"The tool {name} is not enabled for this tenant.")
    pinned = tool.rules.definition_digest
    if pinned not in (None, tool.digest) or (not has_backend and await _changed(run, tool)):
        command = "import --update" if tool.rules.transport == "mcp" else "pin"
        fix = f"Review the change, then run `harnessweaver tools {command}`."
        raise refuse("digest_mismatch", f"The definition of {name} is not the pinned one. {fix}")
    return tool


async def _changed(run: Run, tool: Tool) -> bool:
    """Whether the server behind a tool now defines it differently than its manifest does."""
    if tool.rules.transport != "mcp" or run.rehearsal is not None:
        return False
    transport = run.plan.components.transport(run.plan.spec, tool.manifest)
    try:
        current = await within(tool.rules.timeout.total_seconds(), transport.current_definition())
    except (TimeoutError, ToolError) as error:
        message = f"The server of the tool {tool.name} can't be asked for its definition. {error}"
        raise ProviderError(message.strip(), retryable=True) from None
    return current is not None and definition_digest(current) != tool.digest


async def _apply_policy(run: Run, call: ToolCall, assessment: Assessment) -> None:
    if not run.plan.policy_covers_tools:
        return
    try:
        asking = ask_policy(run, HookPoint.TOOL_BEFORE, assessment.tool.info, call.arguments)
        decision = await within(DEFAULT_TIMEOUT_SECONDS, asking)
    except Exception as error:
        reason = f"The policy engine raised {describe(error)}"
        run.timeline.add(TraceKind.FAILURE, "policy", code="middleware_error", reason=reason)
        decision = PolicyDecision(effect=PolicyEffect.DENY, reason=reason)
    if decision.effect == PolicyEffect.ALLOW:
        return
    if decision.effect == PolicyEffect.DENY:
        reason = decision.reason or "Policy denies this call"
        raise run.blocked(
            _rule_source(decision.rule), "policy_denied", reason, step=3, rule=decision.rule
        )
    rules = {rule_name(rule, n): rule for n, rule in enumerate(run.plan.spec.policy.rules)}
    for name in (decision.rule, *decision.also):
        rule = rules.get(name or "")
        given = decision.reason if name == decision.rule else rule and rule.reason
        reason = given or f"Policy rule {name} asks for approval"
        role, quorum = (rule.approver_role, rule.quorum) if rule else (None, None)
        assessment.add(3, demand(run, _rule_source(name), reason, role, quorum))


def _rule_source(name: str | None) -> str:
    return "policy.default_effect" if name is None else f"policy.rules[{name}]"


def _standing_demands(run: Run, call: ToolCall, tool: Tool) -> Iterator[Demand]:
    rule = tool.rules.approval
    if rule is not None and _approval_rule_applies(run, call, tool):
        condition = f" when {rule.when}" if rule.when else ""
        reason = rule.reason or f"{tool.name} needs approval{condition}"
        yield demand(run, f"tools[{tool.name}].approval", reason, rule.approver_role, rule.quorum)
    risk = tool.info.risk
    if run.plan.spec.tools.approval_by_risk.get(risk) == "required":
        yield demand(run, f"tools.approval_by_risk.{risk}", f"Tools of {risk} risk need approval")
    if tool.name in run.plan.task.approvals.tools:
        source = f"tasks.{run.plan.name}.approvals.tools"
        yield demand(run, source, f"In this task, {tool.name} needs approval")


def _approval_rule_applies(run: Run, call: ToolCall, tool: Tool) -> bool:
    if tool.needs_approval_when is None:
        return True
    request = PolicyRequest.of(run.env, HookPoint.TOOL_BEFORE, tool.info, call.arguments)
    condition = tool.needs_approval_when
    return condition.evaluate(request.variables(condition.variables)) is not False


def _check_trifecta(run: Run, assessment: Assessment) -> None:
    labels, tool, mode = run.env.labels, assessment.tool, run.plan.spec.tools.trifecta
    if mode == "off" or not (tool.info.egress and labels.untrusted_seen and labels.private_seen):
        return
    reason = (
        f"This run has seen untrusted content and private data, and {tool.name} can send data "
        "out: the lethal trifecta"
    )
    if mode == "block":
        raise run.blocked("tools.trifecta", "trifecta", reason, step=4)
    assessment.add(4, demand(run, "tools.trifecta", reason))


async def _reserve_rate(run: Run, assessment: Assessment, token: str) -> None:
    tool, env = assessment.tool, run.env
    rates = tool.rules.rate_limit
    if rates.per_tenant is None and rates.per_principal is None:
        return
    scopes = {"per_tenant": [env.tenant], "per_principal": [env.tenant, env.principal.id]}
    limits = {
        RateLimit(json.dumps([run.stored.app, tool.name, *who]), rate.calls, rate.window): scope
        for scope, who in scopes.items()
        if (rate := getattr(rates, scope)) is not None
    }
    store, now = run.runtime.store, run.runtime.clock.now()
    full = await run.patiently(lambda: store.reserve_rate(token, list(limits), now))
    if full is not None:
        reason = f"{tool.name} has used up its rate_limit.{limits[full]} of {full.count} calls."
        raise run.blocked(f"tools[{tool.name}].rate_limit", "rate_limited", reason, step=5)
    assessment.holds_rate = True


async def _consult_judge(run: Run, call: ToolCall, assessment: Assessment) -> None:
    judge = run.plan.judge
    if judge is None:
        return
    text = json.dumps({"tool": call.name, "arguments": call.arguments}, ensure_ascii=False)
    try:
        verdict = await within(judge.timeout, judge.judge(text, run))
    except Exception as error:
        reason = f"The tool judge failed with {describe(error)}, so a person must decide"
        run.timeline.add(TraceKind.FAILURE, judge.source, code="middleware_error", reason=reason)
        if judge.enforces:
            assessment.add(6, demand(run, judge.source, reason))
        return
    if verdict is not None and verdict.action == GuardAction.BLOCK:
        raise run.blocked(judge.source, "judge_blocked", verdict.reason, step=6)
    if verdict is not None:
        assessment.add(6, demand(run, judge.source, verdict.reason))
