"""Step 8 for a tool that a gateway's client runs itself: the cleared call is the result."""

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.tools import ToolResult
from harnessweaver.engine.state.meter import Use
from harnessweaver.engine.tools.invocation import Invocation
from harnessweaver.engine.tools.transports import Delivery


async def to_client(arguments: JsonObject) -> Json:
    """The backend that stands for the client."""
    return arguments


class Handover(Invocation):
    """Nothing leaves before the run's last commit, and no result comes back to this run."""

    @property
    def is_idempotent(self) -> bool:
        return True

    async def read(self) -> None:
        await self.succeed(await self.attempt(Delivery()))

    async def attempt(self, delivery: Delivery) -> Json:
        return self.call.model_dump(include={"name", "arguments"})

    async def succeed(self, output: Json) -> None:
        run = self.step.run
        details = {"place": self.step.place, "tool": self.tool.name, "for_client": True}
        run.timeline.hook(HookPoint.TOOL_AFTER, details)
        run.state.meter.charge(Use(tool_calls=1))
        result = ToolResult(call_id=self.call.id, output=output, untrusted=False)
        self.step.finish(result.model_dump(exclude_defaults=True))
