"""The script in the OpenAI Agents SDK, which keeps a run in memory."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NoReturn

import agents
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)

from benchmarks.peers.script import MAX_STEPS, Contestant, Script
from benchmarks.peers.storage import Store


@asynccontextmanager
async def contestant(script: Script, store: Store) -> AsyncIterator[Contestant]:
    class ScriptedModel(agents.Model):
        async def get_response(self, *args: Any, **kwargs: Any) -> agents.ModelResponse:
            turn = len(kwargs["input"]) // 3  # a turn is a message, a call and its result
            text, wants_tool = await script.model(turn)
            content = ResponseOutputText(type="output_text", text=text, annotations=[])
            output: list[Any] = [
                ResponseOutputMessage(
                    type="message",
                    id=f"msg_{turn}",
                    role="assistant",
                    status="completed",
                    content=[content],
                )
            ]
            if wants_tool:
                output.append(
                    ResponseFunctionToolCall(
                        type="function_call",
                        name="lookup",
                        arguments=json.dumps({"key": turn}),
                        call_id=f"call_{turn}",
                    )
                )
            return agents.ModelResponse(output, agents.Usage(), response_id=None)

        def stream_response(self, *args: Any, **kwargs: Any) -> NoReturn:
            raise NotImplementedError

    @agents.function_tool
    async def lookup(key: int) -> str:
        """Look a key up."""
        return await script.tool()

    agents.set_tracing_disabled(True)
    agent = agents.Agent(name="peers", model=ScriptedModel(), tools=[lookup])

    async def run() -> None:
        await agents.Runner.run(agent, script.text(), max_turns=MAX_STEPS)

    yield Contestant(run)
