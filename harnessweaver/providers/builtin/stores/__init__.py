"""The stores that need no Django."""

from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.providers.builtin.stores.sqlite import SqliteStore

PROVIDERS: tuple[type, ...] = (MemoryStore, SqliteStore)
