"""The earlier calls that a request's call may repeat, each set beside it."""

from collections.abc import Sequence
from dataclasses import dataclass

from dashboard.approvals.edits import EditedField, compare
from dashboard.runs.effects import Effect
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.tools import ToolCall

# The likeliest come first, so more of them would add length and no insight.
_MOST_SHOWN = 10


@dataclass(frozen=True, slots=True)
class EarlierCall:
    call: ToolCall
    fields: list[EditedField]
    is_other_tool: bool
    # One for a tool. A child run has as many as it made.
    effects: list[Effect]

    @property
    def differs(self) -> bool:
        return self.is_other_tool or any(field.differs for field in self.fields)


def earlier_calls(stored: StoredRequest, effects: Sequence[Effect]) -> list[EarlierCall]:
    if (new := stored.request.call) is None:
        return []
    return [
        EarlierCall(
            call,
            compare(call.arguments, new.arguments, stored.input_schema),
            is_other_tool=call.name != new.name,
            effects=[effect for effect in effects if effect.place == call.id],
        )
        for call in stored.request.earlier_calls[:_MOST_SHOWN]
    ]
