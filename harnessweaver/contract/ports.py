"""The interfaces that providers implement."""

import os
from collections.abc import AsyncIterator, Sequence
from contextvars import ContextVar
from datetime import datetime
from typing import Protocol, TypeAlias, runtime_checkable

from harnessweaver.contract.approvals import ApprovalRequest
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.context import ContextItem
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.evals import EvalSample, Grade, OnlineSample
from harnessweaver.contract.guards import GuardResult
from harnessweaver.contract.models import ModelRequest, ModelResponse, StreamChunk
from harnessweaver.contract.policy import PolicyDecision, PolicyRequest
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.contract.runs import Checkpoint, RecordedCall, RunEvent, RunRecord, RunResult
from harnessweaver.contract.tools import SandboxLimits, SandboxResult

# Tenant, principal id, and the task or "".
MemoryNamespace: TypeAlias = tuple[str, str, str]
# In a run with an end user, the namespace's task is followed by this and the end user's name. So a
# Memory that knows nothing of end users keeps them apart too.
END_USER_MARK = "\x1f"


def memory_namespace(
    tenant: str, principal: str, task: str | None, end_user: str | None
) -> MemoryNamespace:
    return tenant, principal, END_USER_MARK.join([task or "", *filter(None, [end_user])])


# This is set while a test harness is at work. It is a context variable so that taking one test
# offline doesn't affect another.
offline: ContextVar[bool] = ContextVar("offline", default=False)


def network_allowed() -> bool:
    """False under `HARNESSWEAVER_TEST_MODE=1`, when every provider that calls out refuses."""
    return os.environ.get("HARNESSWEAVER_TEST_MODE") != "1" and not offline.get()


@runtime_checkable
class ModelProvider(Protocol):
    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse: ...


@runtime_checkable
class StreamingModelProvider(ModelProvider, Protocol):
    def stream(
        self, request: ModelRequest, env: Envelope
    ) -> AsyncIterator[StreamChunk | ModelResponse]: ...


@runtime_checkable
class Guardrail(Protocol):
    """Checks one string.

    At the stream stage the whole answer is buffered unless the guard has `holdback`: either the
    length of its longest match, or a method from the unreleased text to how many of its last
    characters must stay back. What the method lets go is checked alone, and so is the rest.
    """

    async def check(self, content: str, env: Envelope) -> GuardResult: ...


@runtime_checkable
class PolicyEngine(Protocol):
    async def decide(self, request: PolicyRequest) -> PolicyDecision: ...


@runtime_checkable
class Decider(Protocol):
    async def __call__(self, request: DecisionRequest) -> Decision: ...


@runtime_checkable
class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> list[list[float]]: ...


@runtime_checkable
class ContextProvider(Protocol):
    async def fetch(
        self, query: str, env: Envelope, *, limit: int | None = None
    ) -> list[ContextItem]: ...


@runtime_checkable
class Memory(Protocol):
    async def put(
        self, namespace: MemoryNamespace, key: str, value: Json, *, expires_at: datetime | None
    ) -> None: ...

    async def get(self, namespace: MemoryNamespace, key: str, *, now: datetime) -> Json: ...

    async def delete(self, namespace: MemoryNamespace, key: str) -> None: ...

    async def entries(self, namespace: MemoryNamespace, *, now: datetime) -> JsonObject: ...


@runtime_checkable
class ApprovalChannel(Protocol):
    async def notify(self, request: ApprovalRequest, env: Envelope) -> None: ...


@runtime_checkable
class RunEndChannel(Protocol):
    """An ApprovalChannel that can also serve `notifications.run_ended`."""

    async def run_ended(self, result: RunResult, env: Envelope) -> None: ...


@runtime_checkable
class StateStore(Protocol):
    async def put_run(self, record: RunRecord) -> None: ...

    async def get_run(self, run_id: str) -> RunRecord | None: ...

    async def put_checkpoint(self, checkpoint: Checkpoint) -> None: ...

    async def get_checkpoint(self, run_id: str) -> Checkpoint | None: ...

    async def delete_checkpoint(self, run_id: str) -> None: ...

    async def claim_approval(self, checkpoint: Checkpoint, approval_id: str) -> bool: ...

    async def claim_idempotency(self, tenant: str, task: str, key: str, run_id: str) -> str: ...

    async def append_event(self, event: RunEvent) -> None: ...

    async def events(self, run_id: str) -> Sequence[RunEvent]: ...

    async def append_recording(self, call: RecordedCall) -> None: ...

    async def recording(self, run_id: str) -> Sequence[RecordedCall]: ...

    async def put_sample(self, sample: OnlineSample) -> None: ...

    async def samples(self, task: str | None = None) -> Sequence[OnlineSample]: ...

    async def aclose(self) -> None: ...


@runtime_checkable
class Evaluator(Protocol):
    async def grade(self, sample: EvalSample) -> Grade: ...


@runtime_checkable
class Sandbox(Protocol):
    async def run(self, code: str, inputs: JsonObject, limits: SandboxLimits) -> SandboxResult: ...


@runtime_checkable
class TelemetrySetup(Protocol):
    def configure(self, *, service_name: str, exporter: str, endpoint: str | None) -> None: ...


# What `@provider(port=...)` accepts.
PORTS: dict[str, type] = {
    "ModelProvider": ModelProvider,
    "Guardrail": Guardrail,
    "PolicyEngine": PolicyEngine,
    "Decider": Decider,
    "Embedder": Embedder,
    "ContextProvider": ContextProvider,
    "Memory": Memory,
    "ApprovalChannel": ApprovalChannel,
    "StateStore": StateStore,
    "Evaluator": Evaluator,
    "Sandbox": Sandbox,
    "Telemetry": TelemetrySetup,
}
