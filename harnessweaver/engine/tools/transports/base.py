"""What every transport offers the engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import ToolError
from harnessweaver.contract.ports import network_allowed
from harnessweaver.contract.tools import ToolSpec

# A shorter value, such as a version in a header, is no secret and would match ordinary words.
_SHORTEST_SECRET = 6


class UnknownOutcome(Exception):
    """The tool was reached, and didn't say whether it did its work.

    The text is ours, and follows the tool's name in a sentence. `said` is the tool's own words.
    """

    def __init__(self, what_happened: str, said: str = "") -> None:
        super().__init__(what_happened)
        self.said = said


@dataclass
class Delivery:
    """Tells the caller of a call that was cancelled or timed out whether the tool was reached."""

    # A transport sets this to False only if the tool never began its work and never will.
    started: bool = True


class Transport(ABC):
    # Whether calling again under the same key is known to be safe.
    takes_key: bool = False

    @abstractmethod
    async def call(
        self, arguments: JsonObject, key: str, env: Envelope, *, delivery: Delivery | None = None
    ) -> Any:
        """ToolError means that nothing happened. Any other exception is an unknown outcome."""

    async def current_definition(self) -> ToolSpec | None:
        """What the tool's server says about it now; None if the manifest is the only source."""
        return None

    async def aclose(self) -> None:  # noqa: B027
        """Release any connection or process."""


def require_network(tool: str) -> None:
    if not network_allowed():
        raise ToolError(
            f"The tool {tool!r} calls out, which test mode forbids. Give the test a FakeTool of "
            "that name, or unset HARNESSWEAVER_TEST_MODE."
        )


def without_secrets(said: str, secrets: Iterable[str]) -> str:
    """A server's own words, which may repeat the key that it refused."""
    for secret in secrets:
        # In a header, a scheme such as Bearer comes before the secret itself.
        if len(token := secret.strip().rpartition(" ")[2]) >= _SHORTEST_SECRET:
            said = said.replace(token, "[SECRET]")
    return said.strip()


def quoting(sentence: str, said: str) -> str:
    return f"{sentence}: {said}" if said else f"{sentence}."
