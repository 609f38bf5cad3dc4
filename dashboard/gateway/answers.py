"""What the tool doors say of a call, in words that a model can act on."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal
from urllib.parse import quote

from dashboard.gateway.callers import Caller
from dashboard.gateway.refusals import Refusal
from harnessweaver import ApprovalRequest, RunResult, RunStatus, ToolSpec
from harnessweaver.contract.base import JsonObject
from harnessweaver.engine import noted_writes
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.state.records import Outcome

# Under the 60 seconds that many clients give a tool.
HOLD = timedelta(seconds=50)

EARLIER = "This is the result of an earlier call with the same arguments. It was not made again."
_AGAIN = (
    "Call this tool again with exactly the same arguments to get its result. That doesn't make "
    "it happen twice."
)
_LONGEST_NAME_SHOWN = 64


@dataclass(frozen=True, slots=True)
class Answer:
    kind: Literal["done", "not_yet", "refused", "tool_failed", "failed"]
    # Empty for a call that is done.
    code: str
    message: str
    # The result and its notes, the request that it waits for, or the cause's details.
    facts: JsonObject


def offered_tools(caller: Caller) -> list[ToolSpec]:
    return tools_served(caller.plan, caller.actor.tenant)


def tools_served(plan: Plan, tenant: str) -> list[ToolSpec]:
    tools = (plan.tools.get(name) for name in plan.task.tools)
    return [
        tool.standard_offer
        for tool in tools
        if tool is not None and tool.rules.enabled and tool.serves(tenant)
        if tool.rules.transport != "client"
    ]


def require_tool(caller: Caller, name: str) -> None:
    """A tool that the task lists gets a run even if it is disabled, so the governor says why."""
    if name not in caller.plan.task.tools:
        names = ", ".join(tool.name for tool in offered_tools(caller)) or "none"
        message = f"There is no tool {name[:_LONGEST_NAME_SHOWN]!r} here. The tools are: {names}."
        raise Refusal(404, "unknown_tool", message)


def answer_for(caller: Caller, result: RunResult) -> Answer:
    if not result.status.is_terminal:
        message = f"Not done yet. {progress_of(caller, result)} {_AGAIN}"
        request = result.approval and _shown(caller, result.approval)
        return Answer("not_yet", result.status.value, message, {"approval": request})
    if (error := result.error) is not None:
        code = str(error.details.get("code") or error.code)
        kind: Literal["failed", "refused"] = (
            "failed" if result.status == RunStatus.FAILED else "refused"
        )
        return Answer(kind, code, error.message + _what_was_done(result), error.details)
    # An output guard or a middleware may have put something else in the runner's place.
    output = result.output
    facts = output if isinstance(output, dict) and "result" in output else {"result": output}
    if not facts.get("is_error"):
        return Answer("done", "", "", facts)
    said = facts["result"] if isinstance(facts["result"], dict) else {"message": facts["result"]}
    if said.get("error") == "ApprovalRejected":
        return Answer("refused", "approval_rejected", str(said.get("reason")), {})
    message = said.get("message") or f"The tool failed with {said.get('error')}."
    return Answer("tool_failed", "tool_error", str(message), facts)


def _what_was_done(result: RunResult) -> str:
    """A guard may block the result of a payment, which must not read as if nothing was paid."""
    outcomes = {write.outcome for write in noted_writes(result.trace).values()}
    if Outcome.DONE in outcomes:
        return " The tool itself had already run, so don't call it again."
    if Outcome.UNKNOWN in outcomes:
        return " The tool may have run all the same, so ask a person before you call it again."
    return ""


def progress_of(caller: Caller, result: RunResult | None) -> str:
    """What an unfinished call is waiting for."""
    if result is None or (request := result.approval) is None:
        is_queued = result is not None and result.status == RunStatus.PENDING
        return "The call is queued or paused." if is_queued else "The call is being carried out."
    who = f"someone with the role {request.approver_role}" if request.approver_role else "a person"
    what = "approve it" if request.kind == "approval" else "decide how it goes on"
    return (
        f"The call is waiting for {who} to {what} ({request.reason.rstrip('.')}), "
        f"at {link_to(caller, request)} ."
    )


def link_to(caller: Caller, request: ApprovalRequest) -> str:
    return f"{caller.site}/approvals/{quote(request.approval_id, safe='')}/"


def _shown(caller: Caller, request: ApprovalRequest) -> JsonObject:
    """Without its call, whose arguments may hold values that the client may not see."""
    named = {"approval_id", "kind", "reason", "approver_role", "expires_at"}
    return {**request.model_dump(mode="json", include=named), "url": link_to(caller, request)}
