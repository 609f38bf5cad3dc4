"""The interfaces that providers implement, and what a provider may ask of its harness."""

from harnessweaver.contract.ports import (
    ApprovalChannel,
    ContextProvider,
    Decider,
    Embedder,
    Evaluator,
    Guardrail,
    Memory,
    MemoryNamespace,
    ModelProvider,
    PolicyEngine,
    RunEndChannel,
    Sandbox,
    StateStore,
    StreamingModelProvider,
    TelemetrySetup,
    network_allowed,
)
from harnessweaver.contract.running import Adapter, Runner
from harnessweaver.contract.services import Services, current_services, services

__all__ = [
    "Adapter",
    "ApprovalChannel",
    "ContextProvider",
    "Decider",
    "Embedder",
    "Evaluator",
    "Guardrail",
    "Memory",
    "MemoryNamespace",
    "ModelProvider",
    "PolicyEngine",
    "RunEndChannel",
    "Runner",
    "Sandbox",
    "Services",
    "StateStore",
    "StreamingModelProvider",
    "TelemetrySetup",
    "current_services",
    "network_allowed",
    "services",
]
