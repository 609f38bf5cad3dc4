"""The agent that every contestant runs: a model and a tool that answer at once."""

import base64
import random
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
Approve = Callable[[], Awaitable[None]]

MESSAGE_CHARS = 200
CONCURRENCY = 50
MAX_STEPS = 1000


@dataclass
class Script:
    """The model and the tool that every contestant calls, with their call counts."""

    tool_turns: int = 4
    result_chars: int = MESSAGE_CHARS
    calls: Counter[str] = field(default_factory=Counter)
    rng: random.Random = field(default_factory=lambda: random.Random(0))

    def text(self, chars: int = MESSAGE_CHARS) -> str:
        """Fresh random text, so that compression cannot hide what is stored."""
        return base64.b64encode(self.rng.randbytes(chars * 3 // 4)).decode()

    async def model(self, turn: int) -> tuple[str, bool]:
        """Return the reply, and whether it asks for the tool."""
        self.calls["model"] += 1
        return self.text(), turn < self.tool_turns

    async def tool(self) -> str:
        self.calls["tool"] += 1
        return self.text(self.result_chars)

    def check(self, runs: int) -> None:
        """Fail unless exactly `runs` whole runs happened since the last check."""
        got = (self.calls["model"], self.calls["tool"])
        want = (runs * (self.tool_turns + 1), runs * self.tool_turns)
        if got != want:
            raise RuntimeError(f"(model, tool) calls: got {got}, want {want}")
        self.calls.clear()


@dataclass
class Contestant:
    """A runtime that is set up and ready to run the script."""

    run: Callable[[], Awaitable[None]]
    # Starts a run that stops at its tool, and returns the function that approves and finishes it.
    suspend: Callable[[], Awaitable[Approve]] | None = None
    # The durability settings, as read on the contestant's own connection.
    settings: Json = field(default_factory=dict)
    # For a runtime that polls for approvals. They are then spread evenly over one period.
    poll_s: float = 0.0
