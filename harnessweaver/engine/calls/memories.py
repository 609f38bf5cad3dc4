"""A session's memory, in the namespace and on the clock of its run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from harnessweaver.contract.base import Json, JsonObject, parse_duration
from harnessweaver.contract.ports import Memory, MemoryNamespace
from harnessweaver.engine.run.rehearsal import LIVE
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.support.jsonsafe import clean_text, to_json

if TYPE_CHECKING:
    from harnessweaver.engine.lifecycle.context import Context


class SessionMemory:
    def __init__(self, context: Context) -> None:
        self._context = context
        env = context.envelope
        self._namespace: MemoryNamespace = (env.tenant, env.principal.id, env.task or "")

    async def put(
        self, key: str, value: Any, *, ttl: timedelta | str | float | None = None
    ) -> None:
        default = self._context.run.plan.spec.memory.default_ttl
        lifetime = default if ttl is None else parse_duration(ttl)
        expires_at = None if lifetime is None else self._context.clock.now() + lifetime
        key, value = clean_text(key), to_json(value)
        await self._once(
            "put", key, lambda m: m.put(self._namespace, key, value, expires_at=expires_at)
        )

    async def get(self, key: str, default: Any = None) -> Json:
        key, now = clean_text(key), self._context.clock.now()
        value = await self._once("get", key, lambda m: m.get(self._namespace, key, now=now))
        return default if value is None else value

    async def delete(self, key: str) -> None:
        key = clean_text(key)
        await self._once("delete", key, lambda m: m.delete(self._namespace, key))

    async def entries(self) -> JsonObject:
        now = self._context.clock.now()
        return dict(await self._once("entries", "", lambda m: m.entries(self._namespace, now=now)))

    async def _once(self, verb: str, key: str, call: Callable[[Memory], Awaitable[Any]]) -> Json:
        slot = self._context.slot("memory", verb, key)
        if not slot.done:
            with slot:
                value = slot.rehearsed("memory")
                slot.record("memory", to_json(await self._ask(call) if value is LIVE else value))
        return to_json(slot.replay())

    async def _ask(self, call: Callable[[Memory], Awaitable[Any]]) -> Any:
        run = self._context.run
        await run.admit()
        # What was read before a write must be stored before it, or a run that starts again after
        # a crash would read its own write.
        await run.flush_results()
        if run.rehearsal is not None:
            return await call(run.rehearsal.memory(run))
        fault_point("memory.before")
        memory = run.plan.components.get(run.plan.spec, "Memory", run.plan.spec.memory)
        value = await run.patiently(lambda: call(memory))
        fault_point("memory.after")
        return value
