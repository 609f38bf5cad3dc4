"""A waiting run as a checkpoint of the StateStore port, and back."""

from dataclasses import astuple, replace

from harnessweaver.contract.durable import FORMAT_VERSION, JournalEntry, StoredRun
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.envelope import Labels
from harnessweaver.contract.errors import InternalError
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import Checkpoint
from harnessweaver.stores.memory import Row


def claim_token(row: Row) -> str:
    """The id of the request that the latest checkpoint names, numbered if an earlier one did too.

    A claim compares only this id. With a plain one, a process that had read the earlier checkpoint
    could claim the later one, and put back a journal that lacks the writes made in between.
    """
    approval_id = row.checkpointed_on[-1]
    number = row.checkpointed_on.count(approval_id)
    return approval_id if number == 1 else f"{approval_id}.{number}"


def next_checkpoint(row: Row) -> Checkpoint:
    record = row.run.record
    waits_for = None
    if row.status == RunStatus.AWAITING_APPROVAL:
        own = (stored.request for stored in row.requests.values() if stored.is_open)
        waits_for = next(own, record.result.approval if record.result else None)
    if waits_for is not None:
        row.checkpointed_on.append(waits_for.approval_id)
        waits_for = waits_for.model_copy(update={"approval_id": claim_token(row)})
    return Checkpoint(
        run_id=record.run_id,
        task=record.task,
        input=record.input,
        resume={
            "format": FORMAT_VERSION,
            "journal": [list(astuple(entry)) for entry in row.journal],
            "requests": [stored.model_dump(mode="json") for stored in row.requests.values()],
            "checkpointed_on": list(row.checkpointed_on),
        },
        meter=row.run.progress,
        labels=Labels.model_validate(row.run.progress.get("labels") or {}),
        approval=waits_for,
        approval_args=waits_for.call.arguments if waits_for and waits_for.call else None,
    )


def row_from(run: StoredRun, checkpoint: Checkpoint) -> Row:
    state = checkpoint.resume
    if state.get("format") not in range(1, FORMAT_VERSION + 1):
        message = f"Run {checkpoint.run_id} was stored in a format that this release doesn't know."
        raise InternalError(f"{message} Upgrade HarnessWeaver to resume it.")
    requests = map(StoredRequest.model_validate, state["requests"])
    # Format 1 has no such list.
    only_this = [checkpoint.approval.approval_id] if checkpoint.approval else []
    return Row(
        # Once the checkpoint has been claimed, the record is the newer of the two.
        replace(run, progress=checkpoint.meter) if checkpoint.approval else run,
        journal=[JournalEntry(*entry) for entry in state["journal"]],
        requests={stored.request.approval_id: stored for stored in requests},
        checkpointed_on=list(state.get("checkpointed_on", only_this)),
    )
