"""The `memory` provider of the Memory port."""

from datetime import datetime, timedelta
from typing import NamedTuple

from harnessweaver import provider
from harnessweaver.kit import Json, JsonObject, to_json
from harnessweaver.ports import MemoryNamespace

# An expired value is hidden at once but deleted only after this long, because another run's clock
# may be behind and that run should still see it.
KEPT_AFTER_EXPIRY = timedelta(days=1)


class _Entry(NamedTuple):
    value: Json
    expires_at: datetime | None

    def is_live(self, now: datetime) -> bool:
        return self.expires_at is None or now < self.expires_at


@provider(port="Memory", name="memory", deterministic=True, latency_class="fast")
class ProcessMemory:
    """Remembers for as long as the process lives. Values are copied on the way in and out."""

    def __init__(self) -> None:
        self._namespaces: dict[MemoryNamespace, dict[str, _Entry]] = {}

    async def put(
        self, namespace: MemoryNamespace, key: str, value: Json, *, expires_at: datetime | None
    ) -> None:
        self._namespaces.setdefault(namespace, {})[key] = _Entry(to_json(value), expires_at)

    async def get(self, namespace: MemoryNamespace, key: str, *, now: datetime) -> Json:
        entry = self._namespaces.get(namespace, {}).get(key)
        if entry is not None and not entry.is_live(now - KEPT_AFTER_EXPIRY):
            await self.delete(namespace, key)
        return to_json(entry.value) if entry is not None and entry.is_live(now) else None

    async def delete(self, namespace: MemoryNamespace, key: str) -> None:
        self._namespaces.get(namespace, {}).pop(key, None)

    async def entries(self, namespace: MemoryNamespace, *, now: datetime) -> JsonObject:
        held = self._namespaces.get(namespace, {})
        for key in [key for key in held if not held[key].is_live(now - KEPT_AFTER_EXPIRY)]:
            del held[key]
        return {key: to_json(held[key].value) for key in sorted(held) if held[key].is_live(now)}
