"""The `memory` store: every feature of a durable one, for as long as the process lives."""

from pydantic import Field

from harnessweaver import provider
from harnessweaver.kit import Frozen, InMemoryStore


class MemoryStoreConfig(Frozen):
    # Past this many, the run that finished first is forgotten.
    max_finished_runs: int = Field(default=10_000, gt=0)


@provider(port="StateStore", name="memory", config=MemoryStoreConfig, latency_class="fast")
class MemoryStore(InMemoryStore):
    def __init__(self, config: MemoryStoreConfig | None = None) -> None:
        super().__init__((config or MemoryStoreConfig()).max_finished_runs)
