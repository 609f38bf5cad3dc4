"""A runner that makes its own calls, and emits their hooks, is held to the same limits."""

import pytest

import harnessweaver as hw
from harnessweaver.contract.governance import TenantControls
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from tests.support.desk import Desk, cause

REQUEST = hw.ModelRequest(messages=[hw.Message.user("Hi")])
RESPONSE = hw.ModelResponse(usage=hw.Usage(input_tokens=10), cost_usd=1)
MODEL_CALL = [
    ("model.before", hw.ModelRequestEvent(request=REQUEST)),
    ("model.after", hw.ModelResponseEvent(request=REQUEST, response=RESPONSE)),
]


def tool_call(name, arguments=None, **info):
    about = {
        "call": hw.ToolCall(id="1", name=name, arguments=arguments or {}),
        "tool": hw.ToolInfo(name=name, **info),
    }
    return [
        ("tool.before", hw.ToolCallEvent(**about)),
        ("tool.after", hw.ToolResultEvent(**about, result=hw.ToolResult(call_id="1"))),
    ]


async def emitting(events, require_manifest=False, totals=(), **sections):
    """The result, and the events that got through."""
    passed = []

    @hw.runner("own", reaches=hw.HookPoint)
    class Own:
        async def execute(self, ctx, input, resume):
            for hook, event in events:
                result = await ctx.emit(hook, event)
                ctx.halt_on(result)
                passed.append(result.event)

    desk = Desk(items={"runners": [Own]}, tasks={"refund": {"runner": "desk.own"}}, **sections)
    desk.restart(tools={"require_manifest": require_manifest, "totals": totals})
    return await desk.run(), passed


@pytest.mark.parametrize(
    ("over", "code"), [("block", "total_exceeded"), ("require_approval", "approval_required")]
)
async def test_its_tool_calls_add_to_running_totals(over, code):
    total = {"tools": ["own"], "sum": "args.usd", "per": "1h", "max": 100, "over": over}
    result, passed = await emitting(tool_call("own", {"usd": 40}) * 3, totals=[total])
    assert (cause(result), len(passed)) == (code, 4)


async def test_its_model_calls_are_metered_once():
    result, _ = await emitting(MODEL_CALL * 2, budgets={"per_run": {"max_model_calls": 2}})
    assert (result.status, result.usage.total_tokens, result.cost_usd) == ("completed", 20, 2)


@pytest.mark.parametrize(
    ("events", "limit", "let_through"),
    [
        (MODEL_CALL, {"max_model_calls": 1}, 2),
        (MODEL_CALL, {"max_usd": 1.5}, 3),
        (MODEL_CALL, {"max_tokens": 10}, 2),
        (tool_call("own"), {"max_tool_calls": 1}, 2),
    ],
)
async def test_a_budget_stops_it(events, limit, let_through):
    result, passed = await emitting(events * 3, budgets={"per_run": limit})
    assert (cause(result), len(passed)) == ("budget_exceeded", let_through)


@pytest.mark.parametrize(
    ("events", "status", "code"),
    [
        (tool_call("refund", {"usd": 5}), "completed", None),
        (tool_call("refund", {"usd": "five"}), "blocked", "schema_invalid"),
        (tool_call("refund", {"usd": 500}), "escalated", "approval_required"),
        (tool_call("wipe", risk="critical"), "blocked", "policy_denied"),
        (
            tool_call("read", data_access=["pii"]) + tool_call("send", egress=["example.com"]),
            "escalated",
            "approval_required",
        ),
    ],
)
async def test_the_governor_judges_its_tool_calls(events, status, code):
    policy = {"rules": [{"when": "tool.risk == 'critical'", "effect": "deny"}]}
    result, _ = await emitting(events, policy=policy)
    assert (result.status, cause(result)) == (status, code)


async def test_a_tool_of_its_own_needs_a_manifest_like_any_other():
    result, passed = await emitting(tool_call("own"), require_manifest=True)
    assert (cause(result), passed) == ("manifest_required", [])


async def test_context_that_the_principal_may_not_see_is_dropped():
    items = [
        hw.ContextItem(id="open", content="a", source="own"),
        hw.ContextItem(id="theirs", content="b", source="own", acl=hw.Acl(tenants=["other"])),
    ]
    _, (event,) = await emitting([("context.after", hw.ContextEvent(source="own", items=items))])
    assert [item.id for item in event.items] == ["open"]


async def test_spend_limits_stop_it_before_its_first_call():
    class Limited(MemoryStore):
        reserve_spend = settle_spend = pytest.fail

        async def controls(self, tenant):
            return TenantControls(has_spend_limits=True)

    result, passed = await emitting(MODEL_CALL, store=Limited())
    assert (cause(result), passed) == ("budget_exceeded", [])
