"""What the journal holds besides, under `state.record`, so that a run can be replayed."""

from collections.abc import Iterable, Sequence

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import FORMAT_VERSION
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.engine.state.records import CallRecord
from harnessweaver.engine.state.runstate import RunState
from harnessweaver.support.jsonsafe import digest_of, to_json

# The last row of a recording. It lists the guards that were enforcing.
SEAL = "recording"


def question_digest(request: ModelRequest) -> str:
    return digest_of(to_json([request.model, [message.content for message in request.messages]]))


def keep(state: RunState, kind: str, value: Json, digest: str = "") -> None:
    if state.is_recorded:
        state.journal.add_loose_row(kind, to_json(value), digest)


def keep_answers(state: RunState, record: CallRecord, heard: Sequence[ModelResponse]) -> None:
    """A model's answers, where middleware or a control kept them from being the call's result."""
    if state.is_recorded:
        for response in heard:
            part, answer = (
                f"heard{state.journal.row_count}",
                response.model_dump(exclude_defaults=True),
            )
            state.journal.add_part(record, part, "model", answer)


def seal(state: RunState, guards: Iterable[tuple[str, str]]) -> None:
    """`guards` gives the stage and the fingerprint of each."""
    if state.is_recorded:
        keep(state, SEAL, {"format": FORMAT_VERSION, "guards": list(guards)})
