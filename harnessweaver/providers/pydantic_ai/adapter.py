"""`harness.wrap()` for a Pydantic AI agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from harnessweaver import AdapterBinding, AdapterSample, adapter
from harnessweaver.errors import Ungoverned
from harnessweaver.kit import run_blocking
from harnessweaver.providers.pydantic_ai.runner import AGENT_HOOKS, library

_FACTS = frozenset({"name", "description", "deps_type", "output_type", "output_json_schema"})
_ARGUMENTS = frozenset(
    {
        *("cancellation_token", "conversation_id", "deps", "infer_name", "instructions"),
        *("message_history", "metadata", "model", "model_settings", "output_type", "retries"),
        *("run_id", "timeout", "toolsets", "usage", "usage_limits", "user_id"),
    }
)


class GovernedAgent:
    """Each `run` is one recorded run, which can't wait for an approval."""

    def __init__(self, agent: Any, binding: AdapterBinding) -> None:
        self._agent, self._binding = agent, binding

    async def run(self, user_prompt: Any = None, **options: Any) -> Any:
        from harnessweaver.providers.pydantic_ai.governed import run_wrapped

        for name, value in options.items():
            if name not in _ARGUMENTS and value is not None:
                raise Ungoverned(f"the argument {name}")
        if options.get("model") is None and self._agent.model is None:
            from harnessweaver.providers.pydantic_ai.model import HarnessModel

            options["model"] = HarnessModel()
        return await self._binding.govern(
            lambda ctx: run_wrapped(ctx, self._agent, user_prompt, **options)
        )

    def run_sync(self, user_prompt: Any = None, **options: Any) -> Any:
        return run_blocking(self.run(user_prompt, **options))

    @asynccontextmanager
    async def run_stream(self, user_prompt: Any = None, **options: Any) -> AsyncIterator[Any]:
        """The answer comes in one piece, since the output stage may yet redact or refuse it."""
        from pydantic_ai.result import StreamedRunResult

        result = await self.run(user_prompt, **options)
        messages = result.all_messages()
        earlier = len(messages) - len(result.new_messages())
        yield StreamedRunResult(messages, earlier, run_result=result)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _FACTS:
            raise Ungoverned(f"the agent's {name}", "Use run, run_sync or run_stream.")
        return getattr(self._agent, name)


def _sample() -> AdapterSample:
    def look_up(order: str) -> str:
        return "shipped"

    agent = library().Agent("test", tools=[look_up])
    return AdapterSample(agent, lambda governed: governed.run("Where is my order?"))


@adapter("agent", wraps="pydantic_ai.AbstractAgent", reaches=AGENT_HOOKS, sample=_sample)
class AgentAdapter:
    def bind(self, target: Any, binding: AdapterBinding) -> GovernedAgent:
        return GovernedAgent(target, binding)
