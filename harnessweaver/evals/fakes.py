"""The outside world of one eval case: nothing in it can be changed."""

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.guards import GuardResult
from harnessweaver.contract.ports import Memory, ModelProvider
from harnessweaver.engine.controls.guarding import Guard
from harnessweaver.engine.run.rehearsal import LIVE
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.slot import Slot
from harnessweaver.engine.tools.invocation import Invocation
from harnessweaver.evals.datasets import Case
from harnessweaver.evals.playback import Playback
from harnessweaver.providers.builtin.knowledge.memory import ProcessMemory

_NOTE = "An eval doesn't run a tool that may have side effects."


class CaseRehearsal:
    """With a recording nothing is live. Without one, the model, context and reading tools are."""

    def __init__(self, case: Case, *, live_tools: bool) -> None:
        self._fakes = case.fakes
        self._live_tools = live_tools
        self._memory = ProcessMemory()
        entries = [JournalEntry(**entry.model_dump()) for entry in case.recording or ()]
        self.playback = None if case.recording is None else Playback(entries)
        self.placeholders: list[str] = []

    def model(self, run: Run, place: str | None) -> ModelProvider | None:
        return self.playback.model(run, place) if self.playback else None

    def tool_output(self, invocation: Invocation) -> Json:
        tool = invocation.tool
        if tool.name in self._fakes:
            return self._fakes[tool.name]
        # Nothing says what a tool without a manifest does.
        writes = tool.info.side_effect.writes or tool.name not in invocation.slot.run.plan.tools
        if self.playback and (self.playback.has_result(invocation) or not writes):
            return self.playback.tool_output(invocation)
        if not writes or (self._live_tools and not self.playback):
            return LIVE
        self.placeholders.append(tool.name)
        return {"placeholder": True, "tool": tool.name, "note": _NOTE}

    def recall(self, slot: Slot, kind: str) -> Json:
        return self.playback.recall(slot, kind) if self.playback else LIVE

    def memory(self, run: Run) -> Memory:
        return self._memory

    def proposal(self, place: str, guard: Guard) -> GuardResult | None:
        return self.playback.proposal(place, guard) if self.playback else None
