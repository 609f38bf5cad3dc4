"""Everything outside the runtime and its store: the bank with its ledger, a model, and time."""

import asyncio
import random
from collections import Counter
from contextvars import ContextVar
from typing import NamedTuple

import harnessweaver as hw
from tests.never_twice.programs import APPROVAL_LIMIT, Case

# In seconds. They are few and round, so that things often happen at the same instant.
_PAUSES = (0, 0, 0.001, 0.002, 0.005, 0.01, 0.03)
_CALL_TIMES = (*_PAUSES, 0.02, 0.08, 0.4)

# The key of the call under way. `pay` doesn't honour it, but a person can look a call up by it.
current_key: ContextVar[str] = ContextVar("current_key")


class Payment(NamedTuple):
    tool: str
    ref: str
    usd: int
    note: str | None = None

    @classmethod
    def of(cls, call: hw.ToolCall) -> "Payment":
        return cls(call.name, **call.arguments)


class World:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._counts: Counter[str] = Counter()
        self._failures = case.failures
        self._broken_connections = case.broken_connections
        # Set from the instant at which a process dies until nothing is left of it.
        self.is_cut_off = False
        self.ledger: list[tuple[str, Payment]] = []
        # By request, so that an answer which is sent again counts once.
        self.approved: dict[str, Payment] = {}
        self.unapproved: list[Payment] = []
        self.story: list[str] = []

    def tell(self, line: str) -> None:
        self.story.append(f"{asyncio.get_running_loop().time():8.3f} {line}")

    def dice(self, subject: str) -> random.Random:
        """Each subject has its own throws, so a change to one part of a case spares the rest."""
        self._counts[subject] += 1
        return random.Random(f"{self._case.seed} {subject} {self._counts[subject]}")

    def reach(self) -> None:
        if self.is_cut_off:
            raise asyncio.CancelledError

    async def delay(self, subject: str, choices=_CALL_TIMES) -> None:
        self.reach()
        if seconds := self.dice(subject).choice(choices):
            await asyncio.sleep(seconds)
        self.reach()

    async def pause(self) -> None:
        await self.delay("pause", _PAUSES)

    def may_fail(self) -> None:
        if self._failures and self.dice("failure").random() < 0.7:
            self._failures -= 1
            self.tell("the handler raises")
            raise RuntimeError("A passing fault in the app's own code.")

    async def _fresh_answer(self, subject: str) -> str:
        await self.delay(subject)
        return f"{subject} #{self._counts[subject]}"

    async def look(self, ref: str) -> str:
        return await self._fresh_answer(f"look {ref}")

    async def own_read(self, s: hw.Session) -> str:
        """The call inside it is equal to some that handlers make themselves."""
        await s.tool("look", ref="x")
        return await self._fresh_answer("own read")

    async def generate(self, request: hw.ModelRequest, env: hw.Envelope) -> hw.ModelResponse:
        return hw.ModelResponse(text=await self._fresh_answer(request.messages[-1].content))

    async def pay(self, ref: str, usd: int, note: str | None = None) -> str:
        return await self._write(Payment("pay", ref, usd, note), current_key.get())

    async def transfer(
        self, ref: str, usd: int, idempotency_key: str, note: str | None = None
    ) -> str:
        return await self._write(Payment("transfer", ref, usd, note), idempotency_key)

    async def _write(self, payment: Payment, key: str) -> str:
        await self.delay(payment.ref)
        self._may_disconnect(payment)
        if self._case.fates.get(payment.ref) == "decline":
            raise hw.errors.ToolError("The bank declined.")
        if payment.tool == "pay" or not self.has_seen(key):
            self.ledger.append((key, payment))
            self.tell(f"PAID {payment}")
            made = sum(each == payment for _, each in self.ledger)
            if payment.usd > APPROVAL_LIMIT and made > [*self.approved.values()].count(payment):
                self.unapproved.append(payment)
        await self.delay(payment.ref)
        self._may_disconnect(payment)
        return payment.ref

    def _may_disconnect(self, payment: Payment) -> None:
        if self._broken_connections and self.dice("connection").random() < 0.2:
            self._broken_connections -= 1
            self.tell(f"the connection breaks during {payment}")
            raise ConnectionError

    def has_seen(self, key: str) -> bool:
        return any(each == key for each, _ in self.ledger)

    def paid(self) -> Counter[str]:
        return Counter(payment.ref for _, payment in self.ledger)
