"""Tool calls, their results, and the sandbox's types."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from harnessweaver.contract.base import Duration, Frozen, Json, JsonObject
from harnessweaver.contract.enums import Risk, SideEffect


class ToolCall(Frozen):
    """`malformed` marks a call whose arguments were cut off or turned down. It is never run."""

    id: str
    name: str
    arguments: JsonObject = {}
    malformed: bool = Field(default=False, exclude_if=lambda malformed: not malformed)


class ToolSpec(Frozen):
    name: str
    description: str = ""
    input_schema: JsonObject = {"type": "object"}


class ToolInfo(Frozen):
    name: str
    version: str | None = None
    side_effect: SideEffect = SideEffect.NONE
    risk: Risk = Risk.LOW
    egress: tuple[str, ...] = ()
    data_access: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()


class ToolResult(Frozen):
    """`edited_args` holds the arguments that ran, where an approver changed them."""

    call_id: str
    output: Json = None
    is_error: bool = False
    untrusted: bool = True
    truncated: bool = False
    edited_args: JsonObject | None = Field(default=None, exclude_if=lambda edited: edited is None)

    def for_model(self) -> Json:
        """The output, with a note about any edit, so that the model reports the call that ran
        rather than the one that it asked for.
        """
        if self.edited_args is None:
            return self.output
        return {
            "note": "An approver edited the arguments before this call ran.",
            "edited_arguments": self.edited_args,
            "result": self.output,
        }


class ToolVerdict(Frozen):
    decision: Literal["allow", "require_approval", "block"]
    step: int
    code: str | None = None
    reason: str = ""
    approver_role: str | None = None
    # The role of each stage that applies, in order. None is any approver.
    stages: tuple[str | None, ...] = Field(default=(), exclude_if=lambda stages: not stages)


class SandboxLimits(Frozen):
    timeout: Duration = timedelta(seconds=5)
    max_memory_mb: int = Field(default=64, gt=0)
    max_output_bytes: int = Field(default=100_000, gt=0)


class SandboxResult(Frozen):
    value: Json = None
    stdout: str = ""
    error: str | None = None
