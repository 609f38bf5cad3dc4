"""A session's memory, in the namespace and on the clock of its run."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from harnessweaver.contract.base import Json, JsonObject, parse_duration
from harnessweaver.contract.ports import Memory, memory_namespace
from harnessweaver.engine.run.step import Scope, Step, call_of
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.rehearsal import LIVE
from harnessweaver.support.jsonsafe import clean_text, to_json

_Access = Callable[[Memory], Awaitable[Any]]


class SessionMemory:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._clock = scope.run.host.clock
        env = scope.run.env
        self._namespace = memory_namespace(env.tenant, env.principal.id, env.task, env.end_user)

    async def put(
        self, key: str, value: Any, *, ttl: timedelta | str | float | None = None
    ) -> None:
        given = None if ttl is None else parse_duration(ttl)
        lifetime = self._scope.run.plan.spec.memory.default_ttl if given is None else given
        expires_at = None if lifetime is None else self._clock.now() + lifetime
        key, value = clean_text(key), to_json(value)

        def put(memory: Memory) -> Awaitable[None]:
            return memory.put(self._namespace, key, value, expires_at=expires_at)

        await self._once("put", key, put, value, given)

    async def get(self, key: str, default: Any = None) -> Json:
        key, now = clean_text(key), self._clock.now()
        value = await self._once("get", key, lambda m: m.get(self._namespace, key, now=now))
        return default if value is None else value

    async def delete(self, key: str) -> None:
        key = clean_text(key)
        await self._once("delete", key, lambda m: m.delete(self._namespace, key))

    async def entries(self) -> JsonObject:
        now = self._clock.now()
        return dict(await self._once("entries", "", lambda m: m.entries(self._namespace, now=now)))

    async def _once(self, verb: str, key: str, access: _Access, *passed: Any) -> Json:
        async def make(step: Step) -> Json:
            recorded = step.rehearsed()
            value = to_json(await self._ask(access) if recorded is LIVE else recorded)
            # Another run's placeholders would pass for this run's.
            return await step.run.controls.from_outside(value)

        named = ("memory", verb, key)
        return await self._scope.once(call_of("memory", *named, *passed, format_1=named), make)

    async def _ask(self, access: _Access) -> Any:
        run = self._scope.run
        await run.admit()
        # What was read before a write must be stored before it, or a run that starts again after
        # a crash would read its own write.
        await run.writer.flush_results()
        if run.state.rehearsal is not None:
            return await access(run.state.rehearsal.memory(run.state))
        fault_point("memory.before")
        memory = run.plan.components.get(run.plan.spec, "Memory", run.plan.spec.memory)
        value = await run.writer.retrying(lambda: access(memory))
        fault_point("memory.after")
        return value
