"""The points at which an eval or a replay takes the place of the outside world."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

from harnessweaver.contract.base import Json
from harnessweaver.contract.guards import GuardResult
from harnessweaver.contract.ports import Memory, ModelProvider

if TYPE_CHECKING:
    from harnessweaver.engine.controls.guarding import Guard
    from harnessweaver.engine.run.run import Run
    from harnessweaver.engine.run.slot import Slot
    from harnessweaver.engine.tools.invocation import Invocation

# What a rehearsal answers where the real thing is to be asked.
LIVE: Any = object()


class Rehearsal(Protocol):
    def model(self, run: Run, place: str | None) -> ModelProvider | None:
        """Who answers instead. `place` is None when a guard or a routing stage asks."""

    def tool_output(self, invocation: Invocation) -> Json:
        """The tool's output or LIVE. Raises as the tool would."""

    def recall(self, slot: Slot, kind: str) -> Json:
        """The journal value of a context fetch, memory call or child run, or LIVE."""

    def memory(self, run: Run) -> Memory:
        """A memory of the rehearsal's own."""

    def proposal(self, place: str, guard: Guard) -> GuardResult | None:
        """What this guard proposed about text that is now known only as it left it."""


current_rehearsal: ContextVar[Rehearsal | None] = ContextVar("current_rehearsal", default=None)
