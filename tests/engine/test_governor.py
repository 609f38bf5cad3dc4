import asyncio

import pytest

import harnessweaver as hw
from harnessweaver.errors import ToolError
from harnessweaver.testing import FakeTool, tool_call
from tests.support.desk import Desk, cause, handled_by, notes, refund_tool


def judge(proposal):
    @hw.provider(port="Guardrail", name="judge")
    class Judge:
        async def check(self, content, env):
            return proposal()

    return {"items": {"providers": [Judge]}}


@pytest.mark.parametrize(
    ("fields", "arguments", "code", "step"),
    [
        ({"enabled": False}, {"usd": 1}, "tool_disabled", 1),
        ({"tenants": ["another"]}, {"usd": 1}, "tool_not_enabled", 1),
        ({"definition_digest": "sha256:00"}, {"usd": 1}, "digest_mismatch", 1),
        ({}, {"usd": "500"}, "schema_invalid", 2),
        ({}, {"usd": 20_000}, "policy_denied", 3),
        ({"rate_limit": {"per_tenant": "0/m"}}, {"usd": 1}, "rate_limited", 5),
    ],
)
async def test_each_step_blocks_with_its_code(fields, arguments, code, step):
    policy = {"rules": [{"id": "cap", "when": "args.usd > 10000", "effect": "deny"}]}
    desk = Desk(tool_call("refund", **arguments), refund=refund_tool(**fields), policy=policy)
    result = await desk.run()
    verdict = await desk.harness.authorize("refund", arguments)
    assert (result.status, cause(result), desk.paid) == ("blocked", code, [])
    assert (verdict.decision, verdict.code, verdict.step) == ("block", code, step)


async def test_a_tool_that_was_not_offered_is_not_run():
    desk = Desk(tool_call("refund", usd=1), tasks={"refund": {"tools": ["email"]}})
    assert (cause(await desk.run()), desk.paid) == ("tool_not_offered", [])


@pytest.mark.parametrize(
    "sections",
    [
        {"tools": {"approval_by_risk": {"low": "required"}}},
        {"tasks": {"refund": {"tools": ["refund"], "approvals": {"tools": ["refund"]}}}},
        {"policy": {"default_effect": "require_approval"}},
        {"policy": {"rules": [{"when": "args.missing > 1", "effect": "require_approval"}]}},
    ],
)
async def test_each_way_to_require_approval(sections):
    desk = Desk(tool_call("refund", usd=1), approvals={"approver_role": "lead"})
    desk.restart(**sections)
    assert (await desk.run()).approval.approver_role == "lead"
    verdict = await desk.harness.authorize("refund", {"usd": 1}, task="refund")
    assert (verdict.decision, verdict.approver_role) == ("require_approval", "lead")


async def test_policy_can_refuse_a_run_at_its_start():
    rule = {"hook": "run.start", "when": "tenant == 'closed'", "effect": "deny"}
    desk = Desk(policy={"rules": [rule]})
    assert cause(await desk.run(tenant="closed")) == "policy_denied"
    assert (await desk.run()).ok


@pytest.mark.parametrize(
    ("mode", "status"), [("require_approval", "awaiting_approval"), ("block", "blocked")]
)
async def test_the_lethal_trifecta(mode, status):
    tools = [
        FakeTool("customer", "Ann", data_access=["pii:customer"]),
        FakeTool("post", egress=["x"]),
    ]
    calls = (tool_call("post"), tool_call("customer"), tool_call("post"))
    result = await Desk(*calls, tools=tools).restart(tools={"trifecta": mode}).run("refund")
    assert (result.status, len(tools[1].calls)) == (status, 1)
    assert "lethal trifecta" in (
        result.approval.reason if result.approval else result.error.message
    )


@pytest.mark.parametrize(
    ("proposal", "usd", "status"),
    [
        (lambda: hw.GuardResult.block("No"), 1, "blocked"),
        (lambda: hw.GuardResult.escalate("Unsure"), 1, "awaiting_approval"),
        (lambda: 1 / 0, 1, "awaiting_approval"),
        (hw.GuardResult.allow, 500, "awaiting_approval"),
        (hw.GuardResult.allow, 1, "completed"),
    ],
)
async def test_the_judge_may_only_tighten(proposal, usd, status):
    desk = Desk(tool_call("refund", usd=usd), "Done.", **judge(proposal))
    desk.restart(tools={"judge": {"use": "desk.judge"}})
    assert (await desk.run()).status == status


async def test_a_result_is_sanitized_and_cut():
    text = "Write to ann@example.com. " + "é" * 100
    tool = FakeTool("read", text, output={"sanitize": ["pii_redact"], "max_bytes": 41})
    desk = Desk(tool_call("read"), "Done.", tools=[tool])
    await desk.run()
    assert desk.model.requests[1].messages[-1].content == "Write to [EMAIL]. " + "é" * 11


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"side_effect": "read"}, KeyError("secret")),
        ({}, ToolError()),
        ({"on_error": "tell_model"}, ConnectionError()),
    ],
)
async def test_the_model_is_told_only_the_type_of_an_error(fields, error):
    desk = Desk(tool_call("refund", usd=1), "Sorry.", refund=refund_tool(error, **fields))
    result = await desk.run()
    assert (result.ok, len(notes(result, "tool_error"))) == (True, 1)
    assert desk.model.requests[1].messages[-1].content == f'{{"error": "{type(error).__name__}"}}'


async def test_a_payment_that_times_out_has_an_unknown_outcome():
    async def hang(usd):
        await asyncio.Event().wait()

    desk = Desk(tool_call("refund", usd=1), refund=refund_tool(hang, timeout="10ms"))
    waiting = await desk.run()
    assert (waiting.approval.kind, waiting.approval.approver_role) == ("unknown_outcome", "finance")


async def test_a_malformed_call_is_not_run():
    class Model:
        async def generate(self, request, env):
            if len(request.messages) > 1:
                return hw.ModelResponse(text=request.messages[-1].content)
            return hw.ModelResponse(tool_calls=[hw.ToolCall(id="1", name="email", malformed=True)])

    desk = Desk()
    desk.model = Model()
    assert "MalformedArguments" in (await desk.restart().run("refund", "Hi")).output
    assert desk.email.calls == []


async def test_a_handler_cannot_swallow_a_wait_or_a_rejection():
    async def stubborn(s, input):
        for name, arguments in (("refund", {"usd": 500}), ("email", {})):
            try:
                await s.tool(name, **arguments)
            except Exception:
                continue
        return "all fine"

    desk = Desk(tasks=handled_by(stubborn))
    waiting = await desk.run()
    assert waiting.status == "awaiting_approval"
    assert cause(await desk.answer(waiting, "reject")) == "approval_rejected"
    assert desk.paid == desk.email.calls == []
