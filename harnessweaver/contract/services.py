"""What a provider may borrow from the harness that is calling it."""

from contextvars import ContextVar
from typing import Any, Protocol

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import InternalError
from harnessweaver.contract.models import ModelRequest, ModelResponse


class Services(Protocol):
    @property
    def context_ids(self) -> frozenset[str]:
        """The ids of the context items that the run was given."""

    async def generate(self, request: ModelRequest) -> ModelResponse:
        """Ask the app's model, on the run's budget. No hook fires, so a guard may call it."""

    def provider(self, port: str, use: str, settings: JsonObject | None = None) -> Any:
        """Another provider, built once for the harness."""


current_services: ContextVar[Services | None] = ContextVar("services", default=None)


def services() -> Services:
    """The services of the run that is calling this provider."""
    current = current_services.get()
    if current is None:
        raise InternalError("This provider needs a harness. Name it in a spec and run a task.")
    return current
