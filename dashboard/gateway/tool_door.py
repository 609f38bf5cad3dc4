"""The door `tools/NAME`: POST a tool's arguments as JSON."""

from dashboard.gateway.answers import EARLIER, HOLD, answer_for, require_tool
from dashboard.gateway.callers import RUN_HEADER, Caller
from dashboard.gateway.calls import make_call
from dashboard.gateway.door import Door
from dashboard.gateway.refusals import Refusal
from harnessweaver.contract.base import JsonObject

# A tool's own failure is neither a success nor a status that HTTP clients retry by themselves.
_STATUS = {"done": 200, "not_yet": 202, "refused": 403, "tool_failed": 424, "failed": 502}


class ToolDoor(Door):
    async def serve(self, caller: Caller) -> None:
        self.require_method("POST")
        name = self.path.partition("/")[2]
        require_tool(caller, name)
        arguments = await self.exchange.read_json(if_empty=b"{}")
        if not isinstance(arguments, dict):
            raise Refusal(400, "invalid_json", "Send the tool's arguments as one JSON object.")
        asked = {"tool": name, "arguments": arguments}
        async with make_call(self.exchange, caller, asked, door="tools", default_hold=HOLD) as call:
            result = await call.outcome()
            answer = answer_for(caller, result)
            body: JsonObject = {"run_id": call.run_id, "status": result.status.value}
            if answer.kind == "done":
                body |= answer.facts
            elif answer.kind == "not_yet":
                body |= {"message": answer.message, **answer.facts}
            else:
                body |= {"code": answer.code, "message": answer.message, "details": answer.facts}
            body["earlier"] = call.is_earlier
            if call.is_earlier and answer.kind != "not_yet":
                body["note"] = EARLIER
            await self.exchange.respond(_STATUS[answer.kind], body, {RUN_HEADER: call.run_id})
