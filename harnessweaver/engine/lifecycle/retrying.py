"""The retry of a failed run: which of its journaled failures are tried again."""

from harnessweaver.contract.durable import may_go_on_later
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.errors import ErrorInfo
from harnessweaver.contract.runs import TraceEvent
from harnessweaver.engine.state.halts import error_from, status_after
from harnessweaver.engine.state.records import CallRecord
from harnessweaver.engine.state.runstate import RunState


def take_up_retry(state: RunState) -> None:
    """If the run has ended since its last pass, let the calls that failed be made again.

    A failure after which the run started a write stays, since that write may be what the handler
    did instead. The call whose error ended the run was not acted on, so it is always made again.
    """
    progress, records = state.progress, state.journal.records.values()
    ends = sum(map(_is_an_end, state.timeline.trace))
    if ends <= progress.retries:
        return
    state.timeline.note("retried", {"number": ends})
    last_write = max((each.started_at for each in records if each.may_have_written), default=-1)
    for record in filter(_has_failed, records):
        if record.finished_at > last_write or record.place in progress.fatal_calls:
            state.journal.add_numbered_part(record, "retry")
    progress.retries, progress.fatal_calls = ends, ()


def _is_an_end(event: TraceEvent) -> bool:
    ends = event.hook == HookPoint.RUN_END or event.code == "ended_without_app"
    return ends and "status" in event.details


def _has_failed(record: CallRecord) -> bool:
    if record.result is None or record.origin.owner:
        return False
    if record.result.kind == "child":
        details = (record.result.value.get("error") or {}).get("details", {})
        return may_go_on_later(record.result.value["status"], details.get("source"))
    if record.result.kind == "error":
        error = error_from(ErrorInfo(**record.result.value))
        return may_go_on_later(status_after(error), error.details.get("source"))
    return False
