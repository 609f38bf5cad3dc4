"""The `pydantic_ai` plugin. The library is imported only once an agent is used."""

from harnessweaver import Plugin
from harnessweaver.providers.pydantic_ai.adapter import AgentAdapter
from harnessweaver.providers.pydantic_ai.runner import AgentRunner

plugin = Plugin(
    namespace="pydantic_ai",
    version="1.0.0",
    runners=(AgentRunner,),
    adapters=(AgentAdapter,),
    description="Runs a Pydantic AI agent as a task, or governs one where it already runs.",
)
