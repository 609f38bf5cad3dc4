"""What the journal holds besides, under `state.record`, so that a run can be replayed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import FORMAT_VERSION, JournalEntry
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.support.jsonsafe import digest_of, to_json

if TYPE_CHECKING:
    from harnessweaver.engine.run.run import Run
    from harnessweaver.engine.run.slot import Slot

# The last entry of a recording. It lists the guards that were enforcing.
SEAL = "recording"


def is_on(run: Run) -> bool:
    return run.plan.spec.state.record and run.rehearsal is None


def question_digest(request: ModelRequest) -> str:
    return digest_of(to_json([request.model, [message.content for message in request.messages]]))


def keep(run: Run, kind: str, value: Json, digest: str = "") -> None:
    if is_on(run):
        place = f"{kind}:{len(run.journal.entries)}"
        run.journal.append(JournalEntry(place, kind, digest, to_json(value)))


def keep_answers(slot: Slot, heard: Sequence[ModelResponse]) -> None:
    """A model's answers, where middleware or a control kept them from being the call's result."""
    if is_on(slot.run):
        for response in heard:
            part = f"heard{len(slot.run.journal.entries)}"
            slot.record_part(part, "model", response.model_dump(exclude_defaults=True))


def seal(run: Run) -> None:
    # The journal leaves out a failure that ends the run, so that a retry makes the call again.
    for failure in run.journal.failures.values():
        keep(run, "failure", {"place": failure.place, "error": failure.value})
    guards = [[guard.stage, guard.fingerprint] for guard in run.plan.guards if guard.enforces]
    keep(run, SEAL, {"format": FORMAT_VERSION, "guards": guards})
