"""Takes out the thinking that some open models write before their answer, in `<think>` tags."""

from enum import Enum, auto

_OPEN, _CLOSE = "<think>", "</think>"
# JSON, bare or in a code fence.
_STARTS_OF_JSON = ("{", "[", '"', "`")


class _State(Enum):
    UNDECIDED = auto()
    THINKING = auto()
    # Some chat templates write the opening tag themselves, so that only the closing one arrives.
    MAYBE_THINKING = auto()
    ANSWERING = auto()


class ThinkingFilter:
    """Takes an answer piece by piece, and gives back what a reader may see.

    A tag after the answer has begun is ordinary text, so an answer can still talk about tags.
    """

    def __init__(self, *, expects_json: bool) -> None:
        self._expects_json = expects_json
        self._state = _State.UNDECIDED
        self._held = ""
        self._passed_over: list[str] = []
        self._has_thought = False

    def feed(self, piece: str) -> str:
        self._held += piece
        while self._state is not _State.ANSWERING:
            moved_on = self._decide() if self._state is _State.UNDECIDED else self._find_the_end()
            if not moved_on:
                return ""
        visible, self._held = self._held, ""
        return visible

    def finish(self) -> str:
        """What was held back and turned out not to be thinking. Unclosed thinking stays out."""
        return "" if self._state is _State.THINKING else "".join([*self._passed_over, self._held])

    def _decide(self) -> bool:
        start = self._held.lstrip()
        if self._has_thought:
            self._held = start
        if start.startswith(_OPEN):
            self._state = _State.THINKING
        elif _OPEN.startswith(start):
            return False
        elif self._expects_json and not self._has_thought and not start.startswith(_STARTS_OF_JSON):
            self._state = _State.MAYBE_THINKING
        else:
            self._state = _State.ANSWERING
        return True

    def _find_the_end(self) -> bool:
        _, closed, rest = self._held.partition(_CLOSE)
        if closed:
            self._state, self._held, self._has_thought = _State.UNDECIDED, rest, True
            self._passed_over.clear()
        else:
            # Only the tail can be the start of a closing tag, so the rest isn't searched again.
            self._passed_over.append(self._held[: -len(_CLOSE)])
            self._held = self._held[-len(_CLOSE) :]
        return bool(closed)
