"""The engine's own state of a run, which every commit stores."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Literal, Self

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.threads import ThreadMode


@dataclass
class Progress:
    started_at: str | None = None
    # run.start and the input stage have passed.
    admitted: bool = False
    seconds_left: float | None = None
    traceparent: str | None = None
    depth: int = 0
    labels: JsonObject | None = None
    # A call is counted when it ends, so one that a crash cuts short isn't charged twice.
    model_calls: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: str = "0"
    cost_known: bool = True
    usage_estimated: bool = False
    chunks: int = 0
    context_ids: tuple[str, ...] = ()
    # The items that a parent, a child or an earlier turn has read, which this run may quote.
    inherited_context_ids: tuple[str, ...] = ()
    # The ACLs of the restricted context that the run has seen, itself or through one of
    # those. A server shows the run's content only to those whom all of them allow.
    restrictions: tuple[JsonObject, ...] = ()
    # Digests of calls that a person rejected, so that nobody is asked about one twice.
    rejected: tuple[str, ...] = ()
    # The places of the model calls whose tool arguments the model was asked to mend.
    mended_turns: tuple[str, ...] = ()
    # How many places have been given out.
    calls: int = 0
    # Whether the run or a child of it may have written. It is set when the run ends.
    wrote: bool | None = None
    # How often the run was retried, and the places of the calls whose errors last made it fail.
    retries: int = 0
    fatal_calls: tuple[str, ...] = ()
    # The store's count of the run's crashes, as the latest pass found it.
    crashes: int = 0
    # Passes since the last write that began again only because the backstop had held a write.
    repeats: int = 0
    # The next pass hands results over in the order in which they first came, or one has done so.
    replay_order: Literal["free", "recorded", "tried"] = "free"
    # The children that haven't ended; those of them that may start no write, because this run has
    # diverged; and those that were barred so, and must be woken.
    waiting_children: tuple[str, ...] = ()
    barred_children: tuple[str, ...] = ()
    children_to_wake: tuple[str, ...] = ()
    # The children that were cancelled because this run failed, and so fail instead. They stay
    # listed until the next pass has seen that they did.
    failing_children: tuple[str, ...] = ()
    # By child: how much of its use is counted in the figures above.
    charged_for: JsonObject | None = None
    # How much of those figures is children's use in all, for sums that count the children too.
    children_use: Json = None
    # In a thread: its ThreadMode; and how many earlier turns the run got, up to which position.
    thread_mode: str | None = None
    history: tuple[int, ...] = ()
    # A runner's own state, with the calls that it had made by then.
    resume_point: Json = field(default=None, repr=False)
    # The input's secrets and excluded fields, which the stored input lacks. Only the handler is
    # given them, and they go when the run can no longer continue.
    withheld_input: tuple[Json, ...] = field(default=(), repr=False)

    @classmethod
    def load(cls, stored: JsonObject) -> Self:
        known = {name: stored[name] for name in _DEFAULTS if name in stored}
        # JSON has turned the tuples into lists.
        known.update({name: tuple(each) for name, each in known.items() if _DEFAULTS[name] == ()})
        return cls(**known)

    @property
    def is_in_order(self) -> bool:
        """Whether the run is a turn of a conversation."""
        return self.thread_mode == ThreadMode.CONVERSATION

    def restrict(self, acls: Iterable[JsonObject]) -> None:
        for acl in acls:
            if acl not in self.restrictions:
                self.restrictions = (*self.restrictions, acl)

    @property
    def quotable_ids(self) -> tuple[str, ...]:
        return (*self.inherited_context_ids, *self.context_ids)

    def inherit(self, acls: Iterable[JsonObject], context_ids: Iterable[str]) -> None:
        """Take on what another run has read. The ids matter once a document is restricted later."""
        self.restrict(acls)
        ids = dict.fromkeys((*self.inherited_context_ids, *context_ids))
        self.inherited_context_ids = tuple(ids)

    def dump(self) -> JsonObject:
        return {
            name: list(value) if type(value) is tuple else value
            for name, value in vars(self).items()
            if value != _DEFAULTS[name]
        }


_DEFAULTS = {each.name: each.default for each in fields(Progress)}
