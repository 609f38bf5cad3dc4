"""Where an agent's calls sit in the journal.

After a wait the agent runs again from its top, so each name depends only on what came before.
"""

from collections.abc import Sequence

from harnessweaver import RunContext, ToolCall


class Steps:
    def __init__(self, ctx: RunContext) -> None:
        self.ctx = ctx
        # The calls of the model's latest turn that the agent has yet to make, with their steps.
        self.due: list[tuple[str, ToolCall]] = []
        self._turn = 0
        self._system = ""
        self._unproposed = 0

    def next_request(self) -> RunContext:
        self._turn += 1
        return self.ctx.step(f"model-{self._turn}")

    def steady_system_text(self, step: RunContext, text: str) -> str:
        """The text as it first was at this step: instructions often hold the date, or the like."""
        changed = step.remember(lambda: None if text == self._system else text)
        self._system = self._system if changed is None else changed
        return self._system

    def proposed(self, calls: Sequence[ToolCall]) -> None:
        self.due = [(f"tool-{self._turn}-{n}", call) for n, call in enumerate(calls, 1)]

    def next_call(self, call_id: str | None) -> tuple[RunContext, ToolCall | None]:
        """A call's step, and the call as the model proposed it, if the model did."""
        for index, (name, call) in enumerate(self.due):
            if call.id == call_id:
                # The agent has skipped any that came before it.
                del self.due[: index + 1]
                return self.ctx.step(name), call
        self._unproposed += 1
        return self.ctx.step(f"tool-{self._unproposed}"), None
