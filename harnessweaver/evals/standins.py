"""An outside world that nothing reaches: each new call gets an empty result, or ends the pass."""

from harnessweaver.contract.base import Json
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import HarnessError, InternalError
from harnessweaver.contract.ports import Memory, ModelProvider
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.state.matching import Call
from harnessweaver.engine.state.records import CallRecord, Origin
from harnessweaver.engine.state.rehearsal import LIVE, Rehearsed
from harnessweaver.engine.state.writes import child_id
from harnessweaver.providers.builtin.knowledge.memory import ProcessMemory

OUT_OF_SIGHT = "out_of_sight"
# Code that polls until it gets a real result would otherwise never end.
_MOST_CALLS = 200


class StandIns:
    """A Rehearsal for one copy of a run. Once `were_used`, the code is acting on made-up values."""

    def __init__(self) -> None:
        self.were_used = False
        self._calls = 0
        self._memory = ProcessMemory()

    def place_for(self, call: Call, scope: str, origin: Origin) -> None:
        return None

    def model(self, run: Rehearsed, record: CallRecord | None) -> ModelProvider:
        raise self._stop(run)

    def tool_output(
        self, run: Rehearsed, record: CallRecord, call: ToolCall, *, may_write: bool, edited: bool
    ) -> Json:
        self._use(run)
        return None

    def recall(self, run: Rehearsed, record: CallRecord) -> Json:
        kind, started = record.origin.kind, child_id(record)
        # A new child has to pass the backstop, and is then rehearsed along with its parent.
        if kind in ("drawn", "question") or (kind == "child" and started is None):
            return LIVE
        self._use(run)
        if started is not None:
            return RunResult(run_id=started, status=RunStatus.COMPLETED).model_dump(mode="json")
        return {"context": [], "memory": LIVE}.get(kind)

    def memory(self, run: Rehearsed) -> Memory:
        return self._memory

    def recorded(self, record: CallRecord) -> None:
        return None

    def recorded_thread(self) -> None:
        return None

    def recorded_placeholders(self) -> None:
        return None

    def proposal(self, place: str, stage: str, fingerprint: str) -> None:
        return None

    def _use(self, run: Rehearsed) -> None:
        self.were_used = True
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise self._stop(run)

    def _stop(self, run: Rehearsed) -> HarnessError:
        self.were_used = True
        return run.stop(InternalError("The rehearsal can see no further.", code=OUT_OF_SIGHT))
