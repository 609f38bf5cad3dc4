"""The clerk and the approvers of a chaos run. They use only the API, and expect it to fail."""

import asyncio
import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2

from benchmarks.chaos_desk import World

UNFINISHED = ("pending", "running", "awaiting_approval")
_POLL_SECONDS = 0.5
# What the two approvers say at the same moment, each through another server.
_ANSWERS = (("approve",), ("approve", "approve"), ("approve", "reject"), ("reject", "approve"))


@dataclass
class Order:
    name: str
    run_id: str | None = None
    status: str = "unsent"
    # By request: the approvers and decisions that a server acknowledged.
    acknowledged: dict[str, list[tuple[str, str]]] = field(default_factory=dict)


class People:
    def __init__(
        self, http: httpx2.AsyncClient, urls: list[str], keys: dict[str, str], world: World
    ) -> None:
        self._http, self._urls, self._keys, self.world = http, urls, keys, world
        self.seen: Counter[str] = Counter()
        # The first attempt of a payment may be alive in a frozen worker, so they wait for it.
        self.unknowns_wait_until = 0.0

    async def see_through(self, order: Order, dice: random.Random) -> None:
        answers, server = dice.choice(_ANSWERS), dice.randrange(len(self._urls))
        body = {"task": order.name.partition("-")[0], "input": order.name}
        started = await self.insist("POST", "runs", server, json=body, key=order.name)
        order.run_id, order.status = started.raise_for_status().json()["run_id"], "pending"
        while order.status in UNFINISHED:
            await asyncio.sleep(_POLL_SECONDS)
            response = await self.insist("GET", f"runs/{order.run_id}?trace=false", server)
            if response.status_code == 404:
                order.status = "lost"
                return
            run = response.raise_for_status().json()
            order.status = run["status"]
            for request in run["approvals"] if order.status == "awaiting_approval" else ():
                if request["kind"] == "approval":
                    await self._race(order, request["approval_id"], answers)
                elif request["kind"] == "diverged":
                    # No deploy changes a write, so this is a fault, which the checks count.
                    await self._answer(order, request["approval_id"], 0, {"decision": "retry"})
                elif time.monotonic() > self.unknowns_wait_until:
                    await self._say_what_happened(order, request)

    async def _race(self, order: Order, approval_id: str, answers: tuple[str, ...]) -> None:
        if "approve" in answers:
            self.world.log(order.name, "approving")
        self.seen["raced answers"] += len(answers) > 1
        await asyncio.gather(
            *(
                self._answer(order, approval_id, server, {"decision": decision})
                for server, decision in enumerate(answers)
            )
        )

    async def _say_what_happened(self, order: Order, request: dict[str, Any]) -> None:
        made = self.world.count(order.name, request["call"]["name"])
        answer = {"decision": "happened", "result": "paid"} if made else {"decision": "retry"}
        await self._answer(order, request["approval_id"], 0, answer)

    async def _answer(
        self, order: Order, approval_id: str, server: int, answer: dict[str, str]
    ) -> None:
        who = ("fay", "fred")[server]
        path = f"approvals/{approval_id}"
        response = await self.insist("POST", path, server, json=answer, who=who)
        if response.status_code != 409:
            response.raise_for_status()
            order.acknowledged.setdefault(approval_id, []).append((who, answer["decision"]))
            self.seen[f"answers of {answer['decision']}"] += 1

    async def insist(
        self,
        method: str,
        path: str,
        server: int,
        *,
        json: object = None,
        who: str = "clerk",
        key: str | None = None,
    ) -> httpx2.Response:
        """Try the servers in turn until one gives an answer that isn't a 503."""
        headers = {"Authorization": f"Bearer {self._keys[who]}"}
        if key is not None:
            headers["Idempotency-Key"] = key
        while True:
            url = f"{self._urls[server % len(self._urls)]}/api/v1/{path}"
            with suppress(httpx2.TransportError):
                response = await self._http.request(method, url, json=json, headers=headers)
                if response.status_code < 500:
                    return response
                self.seen[f"responses of {response.status_code}"] += 1
            server += 1
            await asyncio.sleep(_POLL_SECONDS / 2)
