"""The built-in context and memory providers."""

from harnessweaver.providers.builtin.knowledge.context import ItemsContext, PassthroughContext
from harnessweaver.providers.builtin.knowledge.memory import ProcessMemory

PROVIDERS: tuple[type, ...] = (ItemsContext, PassthroughContext, ProcessMemory)
