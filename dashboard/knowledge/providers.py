"""`django.documents` and `django.memory`. Django is set up only when one of them is built."""

from datetime import datetime

from pydantic import Field

from harnessweaver import ContextItem, Envelope, provider
from harnessweaver.contract.base import Frozen, Json, JsonObject
from harnessweaver.ports import MemoryNamespace

_DEFAULT_LIMIT = 8


class DocumentsConfig(Frozen):
    collection: str = Field(default="default", pattern=r"^[A-Za-z0-9_-]+$")


@provider(port="ContextProvider", name="documents", config=DocumentsConfig)
class Documents:
    """Searches the passages of the documents that the tenant keeps in the admin."""

    def __init__(self, config: DocumentsConfig) -> None:
        from dashboard.bootstrap import set_up_django

        set_up_django()
        from dashboard.core.database import in_database
        from dashboard.knowledge.search import search

        self._collection = config.collection
        self._run, self._search = in_database, search

    async def fetch(
        self, query: str, env: Envelope, *, limit: int | None = None
    ) -> list[ContextItem]:
        most = _DEFAULT_LIMIT if limit is None else max(limit, 0)
        return await self._run(
            self._search, query, env.tenant, self._collection, env.principal, most
        )


@provider(port="Memory", name="memory")
class DatabaseMemory:
    """Remembers in the dashboard's database, across restarts and processes."""

    def __init__(self) -> None:
        from dashboard.bootstrap import set_up_django

        set_up_django()
        from dashboard.core.database import in_database
        from dashboard.knowledge import memories

        self._run, self._memories = in_database, memories

    async def put(
        self, namespace: MemoryNamespace, key: str, value: Json, *, expires_at: datetime | None
    ) -> None:
        await self._run(self._memories.put, namespace, key, value, expires_at)

    async def get(self, namespace: MemoryNamespace, key: str, *, now: datetime) -> Json:
        return await self._run(self._memories.get, namespace, key, now)

    async def delete(self, namespace: MemoryNamespace, key: str) -> None:
        await self._run(self._memories.delete, namespace, key)

    async def entries(self, namespace: MemoryNamespace, *, now: datetime) -> JsonObject:
        return await self._run(self._memories.entries, namespace, now)
