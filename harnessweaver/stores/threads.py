"""One thread's state, for the stores that keep it as a single value."""

from collections.abc import Sequence

from pydantic import BaseModel

from harnessweaver.contract.durable import RunCommit
from harnessweaver.contract.threads import THREAD_HOLD, Placeholder, Seen, StoredThread, Turn

# The most that `threads.max_turns` may be, so nothing that could be asked for is forgotten.
_KEPT_TURNS = 1_000


class ThreadState(BaseModel):
    seen: Seen = Seen()
    placeholders: list[Placeholder] = []
    # The turns of a conversation that haven't ended, in order.
    queue: list[str] = []
    history: dict[str, Turn] = {}
    last_position: int = 0

    @property
    def current_run_id(self) -> str | None:
        return next(iter(self.queue), None)

    def apply(self, change: RunCommit) -> None:
        if change.seen is not None:
            self.seen = self.seen.joined(change.seen)
        if change.hold == THREAD_HOLD and change.run_id not in self.queue:
            self.queue.append(change.run_id)
            # A turn that is retried takes a new place, and will say again what it said.
            self.history.pop(change.run_id, None)
        if change.status.is_terminal and change.run_id in self.queue:
            self.queue.remove(change.run_id)
            if change.said:
                self.last_position += 1
                self.history[change.run_id] = Turn(self.last_position, change.said)
            if len(self.history) > _KEPT_TURNS:
                del self.history[next(iter(self.history))]

    def add_placeholders(self, known: int, new: Sequence[Placeholder]) -> Sequence[Placeholder]:
        if len(self.placeholders) == known:
            self.placeholders += new
        return tuple(self.placeholders)

    def stored(self, turns: int, up_to: int | None) -> StoredThread:
        history: list[Turn] = []
        for turn in reversed(self.history.values()):
            if len(history) == turns:
                break
            if up_to is None or turn.position <= up_to:
                history.append(turn)
        return StoredThread(self.seen, tuple(self.placeholders), self.current_run_id, history[::-1])
