"""The outside world of one eval case: nothing in it can be changed."""

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.guards import GuardResult
from harnessweaver.contract.ports import Memory, ModelProvider
from harnessweaver.contract.threads import Placeholder, StoredThread, Turn
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.state.matching import Call
from harnessweaver.engine.state.records import CallRecord, Origin
from harnessweaver.engine.state.rehearsal import LIVE, Rehearsed
from harnessweaver.evals.datasets import Case
from harnessweaver.evals.playback import Playback
from harnessweaver.providers.builtin.knowledge.memory import ProcessMemory

_NOTE = "An eval doesn't run a tool that may have side effects."


class CaseRehearsal:
    """With a recording nothing is live. Without one, the model, context and reading tools are."""

    def __init__(self, case: Case, *, live_tools: bool) -> None:
        self._fakes = case.fakes
        self._history = [message.model_dump(mode="json") for message in case.history]
        self._live_tools = live_tools
        self._memory = ProcessMemory()
        entries = [JournalEntry(**entry.model_dump()) for entry in case.recording or ()]
        self.playback = None if case.recording is None else Playback(entries)
        self.placeholders: list[str] = []

    def place_for(self, call: Call, scope: str, origin: Origin) -> str | None:
        return self.playback.place_for(call, scope, origin) if self.playback else None

    def model(self, run: Rehearsed, record: CallRecord | None) -> ModelProvider | None:
        return self.playback.model(run, record) if self.playback else None

    def tool_output(
        self, run: Rehearsed, record: CallRecord, call: ToolCall, *, may_write: bool, edited: bool
    ) -> Json:
        if call.name in self._fakes:
            return self._fakes[call.name]
        playback = self.playback
        if playback and (playback.has_result(record, edited=edited) or not may_write):
            return playback.tool_output(run, record, call, may_write=may_write, edited=edited)
        if not may_write or (self._live_tools and not playback):
            return LIVE
        self.placeholders.append(call.name)
        return {"placeholder": True, "tool": call.name, "note": _NOTE}

    def recall(self, run: Rehearsed, record: CallRecord) -> Json:
        return self.playback.recall(run, record) if self.playback else LIVE

    def recorded(self, record: CallRecord) -> CallRecord | None:
        return self.playback.recorded(record) if self.playback else None

    def memory(self, run: Rehearsed) -> Memory:
        return self._memory

    def recorded_thread(self) -> StoredThread | None:
        return StoredThread(history=[Turn(1, self._history)]) if self._history else None

    def recorded_placeholders(self) -> list[Placeholder] | None:
        return self.playback.recorded_placeholders() if self.playback else None

    def proposal(self, place: str, stage: str, fingerprint: str) -> GuardResult | None:
        return self.playback.proposal(place, stage, fingerprint) if self.playback else None
