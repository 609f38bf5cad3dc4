"""A thread: runs, called its turns, that share what they have said and seen.

By default a thread is a conversation. A runner chooses otherwise, for each thread, with a method:

    def thread_mode(self, envelope: Envelope) -> ThreadMode:
        is_shared = envelope.thread.startswith("shared/")
        return ThreadMode.LABELS if is_shared else ThreadMode.LABELS_AND_PLACEHOLDERS

It is asked when a run that names a thread is made, and must answer alike for all of its turns.

In both of those modes the turns run side by side, no history is kept, and the thread adds no commit
to a run unless a guard makes a new placeholder. A turn starts with the labels of every commit that
the thread's turns had made by then, so commit a result before you hand it to a client.

With LABELS_AND_PLACEHOLDERS the store numbers the placeholders, so two turns never give one number
to two values. The caller keeps the history itself, so a placeholder of the thread that it sends
back in a turn's input stands for its value again. In the other modes it would be escaped.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

from harnessweaver.contract.base import Frozen, JsonObject
from harnessweaver.contract.envelope import Labels

# The hold on a turn of a conversation until the turns ahead of it have ended.
THREAD_HOLD = "thread"


class ThreadMode(StrEnum):
    # Turns run in order, and share their history, labels and placeholders.
    CONVERSATION = "conversation"
    LABELS_AND_PLACEHOLDERS = "labels_and_placeholders"
    LABELS = "labels"


def thread_id(
    app: str, tenant: str, principal: str, end_user: str | None, task: str | None, name: str
) -> str:
    """Callers pick the names, so the id covers all that a thread is private to."""
    owner = json.dumps([app, tenant, principal, end_user, task, name])
    return f"thr_{hashlib.blake2b(owner.encode(), digest_size=16).hexdigest()}"


class Seen(Frozen):
    """What a thread's turns have read between them. It only ever grows."""

    labels: Labels = Labels()
    # The ACLs of restricted context, which a later turn may quote without reading it again.
    restrictions: tuple[JsonObject, ...] = ()
    # The ids of all the context items, any of which may be restricted later.
    context_ids: tuple[str, ...] = ()

    def joined(self, other: Self) -> "Seen":
        ours, theirs = self.labels, other.labels
        labels = Labels(
            data_class=ours.data_class or theirs.data_class,
            untrusted_seen=ours.untrusted_seen or theirs.untrusted_seen,
            private_seen=ours.private_seen or theirs.private_seen,
            sources=tuple(dict.fromkeys(ours.sources + theirs.sources)),
        )
        added = (acl for acl in other.restrictions if acl not in self.restrictions)
        ids = tuple(dict.fromkeys(self.context_ids + other.context_ids))
        return Seen(labels=labels, restrictions=(*self.restrictions, *added), context_ids=ids)


class Placeholder(NamedTuple):
    placeholder: str
    entity: str
    # Empty once retention has removed it. The entry stays, so that its number isn't used again.
    value: str


class Turn(NamedTuple):
    """An ended turn's part of the history. Positions rise in the order in which turns ran."""

    position: int
    messages: Sequence[JsonObject]


@dataclass(frozen=True, slots=True)
class StoredThread:
    seen: Seen = field(default_factory=Seen)
    placeholders: Sequence[Placeholder] = ()
    # In a conversation, the run whose turn it is: the first that hasn't ended.
    current_run_id: str | None = None
    # The turns that were asked for, oldest first.
    history: Sequence[Turn] = ()
