"""The points at which an eval or a replay takes the place of the outside world."""

from contextvars import ContextVar
from typing import Any, Protocol

from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import HarnessError
from harnessweaver.contract.guards import GuardResult
from harnessweaver.contract.ports import Memory, ModelProvider
from harnessweaver.contract.threads import Placeholder, StoredThread
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.state.matching import Call
from harnessweaver.engine.state.records import CallRecord, Origin

# What a rehearsal answers where the real thing is to be asked.
LIVE: Any = object()


class Rehearsed(Protocol):
    """The run, as far as a rehearsal may touch it."""

    def stop(self, halt: HarnessError) -> HarnessError: ...


class Rehearsal(Protocol):
    def place_for(self, call: Call, scope: str, origin: Origin) -> str | None:
        """The place that a new call had in the recording, if there is a recording."""

    def model(self, run: Rehearsed, record: CallRecord | None) -> ModelProvider | None:
        """Who answers instead. `record` is None when a guard or a routing stage asks."""

    def tool_output(
        self, run: Rehearsed, record: CallRecord, call: ToolCall, *, may_write: bool, edited: bool
    ) -> Json:
        """The tool's output or LIVE. Raises as the tool would."""

    def recall(self, run: Rehearsed, record: CallRecord) -> Json:
        """The result of any other call that reaches outside, or LIVE."""

    def recorded(self, record: CallRecord) -> CallRecord | None:
        """The same call as the recording has it, if it does."""

    def memory(self, run: Rehearsed) -> Memory:
        """A memory of the rehearsal's own."""

    def recorded_placeholders(self) -> list[Placeholder] | None:
        """The placeholders that the recorded run had. None if there is no recording."""

    def recorded_thread(self) -> StoredThread | None:
        """The recorded run's thread, as that run found it."""

    def proposal(self, place: str, stage: str, fingerprint: str) -> GuardResult | None:
        """What a guard proposed about text that is now known only as the guard left it."""


current_rehearsal: ContextVar[Rehearsal | None] = ContextVar("current_rehearsal", default=None)
