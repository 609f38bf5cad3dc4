"""The script in Pydantic AI, which keeps a run in memory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage, UsageLimits

from benchmarks.peers.script import MAX_STEPS, Contestant, Script
from benchmarks.peers.storage import Store


@asynccontextmanager
async def contestant(script: Script, store: Store) -> AsyncIterator[Contestant]:
    async def model(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        turn = len(messages) // 2
        text, wants_tool = await script.model(turn)
        calls = [ToolCallPart("lookup", {"key": turn}, f"call_{turn}")] if wants_tool else []
        # Without a usage figure FunctionModel estimates one from the whole history.
        usage = RequestUsage(input_tokens=1, output_tokens=1)
        return ModelResponse([TextPart(text), *calls], usage=usage)

    agent = Agent(FunctionModel(model))

    @agent.tool_plain
    async def lookup(key: int) -> str:
        """Look a key up."""
        return await script.tool()

    async def run() -> None:
        await agent.run(script.text(), usage_limits=UsageLimits(request_limit=MAX_STEPS))

    yield Contestant(run)
