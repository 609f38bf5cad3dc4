import itertools
import json
import uuid

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from harnessweaver.errors import SpecError
from tests.support.modelserver import Says
from tests.support.vendors import FINANCE, harness_of, refund_manifest


@pytest.fixture
def done():
    return []


@pytest.fixture
def agent(done):
    agent, ticks = Agent(), itertools.count()

    @agent.instructions
    def time_of_day() -> str:
        return f"The time is {next(ticks)}."

    @agent.tool_plain
    def refund(usd: float, reference: uuid.UUID = Field(default_factory=uuid.uuid4)) -> str:  # noqa: B008
        if usd < 0:
            raise ModelRetry("Give a positive amount, or ask ann@example.com.")
        if usd == 13:
            raise ConnectionError
        done.append(usd)
        return f"Paid {usd}"

    @agent.tool
    def mail(ctx: RunContext) -> str:
        done.append(ctx.deps or "mail")
        return "Sent to ann@example.com"

    return agent


def desk(agent, models, *, runner=None, task=None, handlers=None, **sections):
    task = {
        "runner": {"use": "pydantic_ai.agent", "agent": agent, **(runner or {})},
        **(task or {}),
    }
    sections = {"models": models, "tools": {"require_manifest": False}, **sections}
    manifests = [refund_manifest(), refund_manifest("credit")]
    return harness_of({**sections, "tasks": {"help": task}}, manifests=manifests, handlers=handlers)


def script(*turns):
    def reply(turn):
        if isinstance(turn, list):
            return {"tool_calls": [{"name": name, "arguments": args} for name, args in turn]}
        return turn

    return {"provider": "scripted", "replies": [reply(turn) for turn in turns]}


def approve(harness, request, decision="approve", **more):
    return harness.approve(request.run_id, request.approval_id, decision, approver=FINANCE, **more)


async def test_a_wait_and_a_restart_repeat_nothing(server, vendor, agent, done, tmp_path):
    calls = [("mail", {}), ("refund", {"usd": 250})]
    server.script(Says(calls=calls, signature="sig"), Says("Done."))
    state = {"use": "sqlite", "path": str(tmp_path / "runs.db")}
    async with desk(agent, server.models(vendor), state=state) as harness:
        waiting = await harness.run("help", "Refund 250.")
    assert (waiting.status, done) == ("awaiting_approval", ["mail"])
    async with desk(agent, server.models(vendor), state=state) as harness:
        result = await approve(harness, waiting.approval)
    assert (result.output, done, len(server.requests)) == ("Done.", ["mail", 250], 2)
    assert ': "sig"' in json.dumps(server.requests[1].body)


async def test_a_turns_requests_open_at_once_and_run_in_order(agent, done):
    turn = [
        ("refund", {"usd": 110}),
        ("mail", {}),
        ("refund", {"usd": 120}),
        ("refund", {"usd": 130}),
    ]
    async with desk(agent, script(turn, "Done."), approvals={"on_reject": "continue"}) as harness:
        first, second, third = (await harness.run("help", "Go")).approvals
        await approve(harness, third)
        assert done == []
        await approve(harness, first, "reject")
        result = await approve(harness, second, "edit", edited_args={"usd": 50})
    assert (result.output, done) == ("Done.", ["mail", 50, 130])


async def test_the_agents_own_model_is_asked_once_a_turn_and_sees_guarded_text(agent, done):
    seen = []

    def answer(messages, info):
        seen.append(repr(messages))
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("mail", {}), ToolCallPart("refund", {"usd": 250})])
        return ModelResponse([TextPart("Done.")])

    agent.model = FunctionModel(answer)
    guards = {stage: [{"use": "pii.regex"}] for stage in ("input", "tool_result")}
    runner = {"model": "agent", "deps": lambda env: env.tenant}
    async with desk(agent, {}, runner=runner, guardrails=guards) as harness:
        waiting = await harness.run("help", "I am ann@example.com", tenant="acme")
        result = await approve(harness, waiting.approval)
    assert (result.output, done, len(seen)) == ("Done.", ["acme", 250], 2)
    assert "example.com" not in seen[1]
    assert result.usage.total_tokens > 0


async def test_a_model_retry_is_guarded_and_survives_a_wait(server, agent, done):
    turns = [Says(calls=[("refund", {"usd": usd})]) for usd in (-1, 250)]
    server.script(*turns, Says("Done."))
    guards = {"tool_result": [{"use": "pii.regex"}]}
    async with desk(agent, server.models("openai"), guardrails=guards) as harness:
        result = await approve(harness, (await harness.run("help", "Go")).approval)
    assert (result.output, done) == ("Done.", [250])
    assert "positive amount, or ask [EMAIL]" in json.dumps(server.requests[2].body)


async def test_an_unknown_outcome_goes_to_a_person(agent):
    async with desk(agent, script([("refund", {"usd": 13})], "Done.")) as harness:
        assert (await harness.run("help", "Go")).approval.kind == "unknown_outcome"


async def test_policy_blocks_the_agents_tool(agent, done):
    policy = {"rules": [{"when": "tool.name == 'mail'", "effect": "deny"}]}
    async with desk(agent, script([("mail", {})], "Done."), policy=policy) as harness:
        result = await harness.run("help", "Go")
    assert (result.status, result.error.details["code"], done) == ("blocked", "policy_denied", [])


async def test_the_tasks_own_tools_are_offered_too(agent, done):
    models, handlers = (
        script([("credit", {"usd": 5})], "Done."),
        {"credit": lambda usd: done.append(-usd)},
    )
    async with desk(agent, models, task={"tools": ["credit"]}, handlers=handlers) as harness:
        assert (await harness.run("help", "Go")).ok
    assert done == [-5]


class Total(BaseModel):
    total: int


async def test_typed_output_is_repaired():
    validation = {"rules": [{"when": "output.total < 0", "message": "Negative total"}]}
    models = script({"output": {"total": -1}}, [("final_result", {"total": 1})])
    async with desk(Agent(output_type=Total), models, validation=validation) as harness:
        result = await harness.run("help", "Add up")
    assert result.output == {"total": 1}
    assert [event.code for event in result.trace].count("repair") == 1


def test_something_that_is_no_agent_is_refused_at_load():
    with pytest.raises(SpecError, match="not a Pydantic AI Agent"):
        desk("json:dumps", script("Hi"))
