"""The engine's own state of a run, which every commit stores."""

from dataclasses import dataclass, field, fields
from typing import Self

from harnessweaver.contract.base import Json, JsonObject


@dataclass
class Progress:
    started_at: str | None = None
    # run.start and the input stage have passed.
    admitted: bool = False
    seconds_left: float | None = None
    traceparent: str | None = None
    depth: int = 0
    labels: JsonObject | None = None
    # Only finished calls are counted, so one that a crash cuts short isn't charged twice.
    model_calls: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: str = "0"
    cost_known: bool = True
    chunks: int = 0
    context_ids: tuple[str, ...] = ()
    # Digests of calls that a person rejected, so that nobody is asked about one twice.
    rejected: tuple[str, ...] = ()
    waiting_children: tuple[str, ...] = ()
    # A runner's own state, with the journal's counter and forks at that moment.
    resume_point: Json = field(default=None, repr=False)

    @classmethod
    def load(cls, stored: JsonObject) -> Self:
        return cls(**{name: stored[name] for name in _DEFAULTS if name in stored})

    def dump(self) -> JsonObject:
        return {
            name: list(value) if type(value) is tuple else value
            for name, value in vars(self).items()
            if value != _DEFAULTS[name]
        }


_DEFAULTS = {each.name: each.default for each in fields(Progress)}
