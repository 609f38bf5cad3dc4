"""Answers a run's outside calls from a recording, and says where the recording can't."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count

from harnessweaver.contract.approvals import ApprovalDecision
from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.envelope import Envelope, Principal
from harnessweaver.contract.errors import HarnessError, InternalError, ProviderError, ToolError
from harnessweaver.contract.guards import GuardResult
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.ports import Memory, ModelProvider
from harnessweaver.contract.requests import RequestStatus, Requirement, StoredRequest, Vote
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.threads import Placeholder, StoredThread
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.state import recording
from harnessweaver.engine.state.journal import Journal
from harnessweaver.engine.state.matching import Call, Matching
from harnessweaver.engine.state.placeholders import entries_in
from harnessweaver.engine.state.records import CallRecord, Origin
from harnessweaver.engine.state.rehearsal import LIVE, Rehearsed
from harnessweaver.engine.tools.messages import message_in
from harnessweaver.engine.waits.approval import Approval

NOT_RECORDED = "not_recorded"
_NAMES = {
    "context": "context fetch",
    "memory": "memory call",
    "child": "child run",
    "step": "handler's own step",
}
# The kind of call in which a stage's guards work, where that is only one.
_KIND_OF_STAGE = {"output": "output", "input": "input"}


class Playback:
    """A Rehearsal for one run. Each call is given the place that it had in the recording.

    An entry with an empty digest answers any call of its kind.
    """

    def __init__(self, rows: Sequence[JournalEntry], thread: StoredThread | None = None) -> None:
        self._thread = thread
        journal = Journal(_with_implied_calls(rows))
        self._records = journal.records
        self._matching = Matching(journal.records.values())
        self._new_numbers = count(journal.first_free_number())
        self._heard = {place: _answers_heard(record) for place, record in self._records.items()}
        self._decisions = {
            place: deque(filter(_is_about_an_approval, record.parts.values()))
            for place, record in self._records.items()
        }
        self._asides: defaultdict[str, deque[JournalEntry]] = defaultdict(deque)
        self._proposals: defaultdict[str, list[Json]] = defaultdict(list)
        for row in rows:
            if row.kind == "aside":
                self._asides[row.digest].append(row)
            elif row.kind == "guard":
                self._proposals[row.value["place"]].append(row.value)
        self._placeholders = entries_in(rows)
        self._seal: Json = next((r.value for r in reversed(rows) if r.kind == recording.SEAL), {})
        self.model_answers = sum(map(len, self._heard.values()))
        self.model_answers_used = 0
        self.changed_requests = 0
        self.missing_tool_results = 0
        self.gaps: list[str] = []

    def place_for(self, call: Call, scope: str, origin: Origin) -> str:
        def stands_for(record: CallRecord, scope: str, origin: Origin) -> bool:
            # A model is shown a changed prompt on purpose, and still gets its recorded answer.
            may_differ = call.kind in ("model", "output") or not record.digest
            # Format 1 didn't say of what kind a call was that ended without a result.
            is_of_kind = record.origin.kind == call.kind or (
                not record.origin.kind and call.kind != "remembered"
            )
            is_unclaimed = bool(record.origin.kind) or call.kind == "model" or not record.digest
            return may_differ and is_of_kind and is_unclaimed and record.scope == scope

        record = self._matching.take(replace(call, stands_for=stands_for), scope, origin)
        if record is None:
            return f"{scope}#{next(self._new_numbers)}"
        if record.digest == call.format_1_digest:
            record.digest = call.digest
        return record.place

    def recorded(self, record: CallRecord) -> CallRecord | None:
        found = self._records.get(record.place)
        return found if found and found.digest in ("", record.digest) else None

    def _result_of(self, call: CallRecord) -> JournalEntry | None:
        """The recorded result, unless the call is now a different one."""
        record = self.recorded(call)
        return record.result if record else None

    def _gap(self, run: Rehearsed, what: str) -> HarnessError:
        message = f"The recording has no {what}."
        self.gaps.append(message)
        return run.stop(InternalError(message, code=NOT_RECORDED))

    def _failure_or_gap(self, run: Rehearsed, place: str, what: str) -> HarnessError:
        """A provider that failed fails again. What a control did is for the controls to decide."""
        row = self._records[place].result if place in self._records else None
        if row is not None and row.kind == "error" and row.value["code"] == "provider_error":
            details = row.value.get("details", {}) | {"retryable": False}
            return ProviderError(row.value["message"], **details)
        return self._gap(run, what)

    def model(self, run: Rehearsed, record: CallRecord | None) -> ModelProvider:
        return _RecordedModel(self, run, record)

    def model_answer(
        self, run: Rehearsed, call: CallRecord | None, request: ModelRequest
    ) -> ModelResponse:
        if call is None:
            answers = self._asides[recording.question_digest(request)] or self._asides[""]
            if not answers:
                raise self._gap(run, "answer to what a guard or routing stage now asks the model")
            # A question that is asked more often than it was gets its last answer again.
            row = answers.popleft() if len(answers) > 1 or not answers[0].digest else answers[0]
        elif heard := self._heard.get(call.place):
            row = heard.popleft()
            self.model_answers_used += 1
            self.changed_requests += self._records[call.place].digest not in ("", call.digest)
        else:
            raise self._failure_or_gap(run, call.place, f"model answer for step {call.place}")
        return ModelResponse.model_validate(row.value)

    def tool_output(
        self, run: Rehearsed, record: CallRecord, call: ToolCall, *, may_write: bool, edited: bool
    ) -> Json:
        row = self._result_of(record)
        if row is None or not self.has_result(record, edited=edited):
            self.missing_tool_results += 1
            raise self._gap(run, f"result of {call.name} with these arguments")
        if row.value.get("is_error"):
            # The run is told the exception's type, so this one goes by the same name.
            told = row.value.get("output")
            name = str(told.get("error")) if isinstance(told, dict) else "ToolError"
            raise type(name, (ToolError,), {})(message_in(told))
        return row.value.get("output")

    def has_result(self, record: CallRecord, *, edited: bool) -> bool:
        if (row := self._result_of(record)) is None:
            return False
        if row.kind == "error":
            # A guard kept the result out of the journal, and will say so again.
            return bool(self._proposals[record.place])
        never_ran = row.value.get("is_error") and "reason" in (row.value.get("output") or {})
        return row.kind == "tool" and not never_ran and ("edited_args" in row.value) == edited

    def recall(self, run: Rehearsed, record: CallRecord) -> Json:
        row, kind = self._result_of(record), record.origin.kind
        if row is not None and row.kind == kind:
            return row.value
        if kind == "drawn":
            return LIVE
        what = f"answer to the {_NAMES.get(kind, kind)} at step {record.place}"
        raise self._failure_or_gap(run, record.place, what)

    def memory(self, run: Rehearsed) -> Memory:
        raise self._gap(run, "memory of its own")

    def recorded_thread(self) -> StoredThread | None:
        return self._thread

    def recorded_placeholders(self) -> list[Placeholder]:
        return self._placeholders

    def proposal(self, place: str, stage: str, fingerprint: str) -> GuardResult | None:
        for fired in self._proposals[place]:
            if (fired["stage"], fired["guard"]) == (stage, fingerprint):
                return GuardResult.model_validate(fired["proposal"])
        return None

    def blind_spots(self, plan: Plan) -> Iterator[str]:
        """Guards that have changed at a stage where the recording holds altered text."""
        before = {tuple(each) for each in self._seal.get("guards", ())}
        for fired in chain.from_iterable(self._proposals.values()):
            now = [
                guard for guard in plan.guards if guard.stage == fired["stage"] and guard.enforces
            ]
            prints = [guard.fingerprint for guard in now]
            if fired["guard"] not in prints:
                yield (
                    f"{fired['source']} has changed or gone, and the recording holds only the "
                    "text as it was redacted."
                )
                continue
            for guard in now[: prints.index(fired["guard"])]:
                if (guard.stage, guard.fingerprint) not in before:
                    yield f"{guard.source} would need text that {fired['source']} redacted."

    async def answer_requests(self, runtime: Runtime, result: RunResult) -> RunResult:
        """Give each request the answer that it got, for as long as the recording has one."""
        while result.approvals:
            waiting = [each for each in await runtime.store.requests(result.run_id) if each.is_open]
            answered = [closed for each in waiting if (closed := self._answered(each))]
            if not answered:
                break
            for closed in answered:
                await runtime.store.save_request(closed)
            result = await runtime.settle(result.run_id)
        return result

    def _answered(self, stored: StoredRequest) -> StoredRequest | None:
        record, answers = self._records.get(stored.place), self._decisions.get(stored.place)
        if record is None or not answers or stored.request.kind != "approval":
            return None
        # A role or quorum that is new was never put to anyone.
        asked = record.value_of("asked") or ()
        if stored.round == 0 and not _was_asked(stored.requirements, asked):
            return None
        entry, now = answers.popleft(), stored.request.requested_at
        changes = {"revision": stored.revision + 1, "resolved_at": now}
        if entry.kind == "expired":
            return stored.model_copy(update={**changes, "status": RequestStatus.EXPIRED})
        decision = ApprovalDecision.model_validate(entry.value)
        roles = tuple(each.role for each in stored.requirements if each.role)
        fields = decision.model_dump(include={"approver", "decision", "edited_args", "reason"})
        last = Vote.model_validate({**fields, "at": now, "counts_as": roles})
        # Enough for stages and distinct approvers too, where nobody counts twice.
        needed = sum(each.quorum for each in stored.requirements)
        others = needed - 1 if last.decision == "approve" else 0
        votes = [last.model_copy(update={"approver": Principal(id=f"#{n}")}) for n in range(others)]
        changes |= {"status": Approval.answers[decision.decision], "votes": (*votes, last)}
        return stored.model_copy(update=changes)


def _was_asked(
    requirements: Sequence[Requirement], asked: Sequence[tuple[str | None, int]]
) -> bool:
    """Whether the roles and quorums that were recorded take as many people as these do."""
    for each in requirements:
        quorums = [quorum for role, quorum in asked if each.role in (None, role)]
        # One control's stages each need people of their own.
        alike = (r for r in requirements if r.source == each.source and each.role in (None, r.role))
        needed = sum(other.quorum for other in alike)
        if needed > (sum(quorums) if each.stage else max(quorums, default=0)):
            return False
    return True


def _with_implied_calls(rows: Sequence[JournalEntry]) -> Iterator[JournalEntry]:
    """Adds rows for the calls that a recording only mentions."""
    known = {row.place.partition(":")[0] for row in rows}
    for row in rows:
        yield row
        if row.kind == "failure":
            # Format 1 kept the error that ended a run apart from its call.
            yield JournalEntry(row.value["place"], "error", "", row.value["error"])
        elif row.kind == "guard" and (place := row.value["place"]) and place not in known:
            # A saved case leaves out the results that only serve to resume a run.
            known.add(place)
            yield JournalEntry(
                f"{place}:begun", "begun", "", None, _KIND_OF_STAGE.get(row.value["stage"], "")
            )


def _is_about_an_approval(row: JournalEntry) -> bool:
    """A replay has no crashes and no deploys, so the other kinds of request don't come up."""
    is_decision = row.kind == "approval" and row.value["decision"] in Approval.answers
    return is_decision or row.kind == "expired"


def _answers_heard(record: CallRecord) -> deque[JournalEntry]:
    """Where answers were kept apart, the call's result is only what middleware made of them."""
    heard = deque(row for row in record.parts.values() if row.kind == "model")
    if not heard and record.result is not None and record.result.kind == "model":
        heard.append(record.result)
    return heard


class _RecordedModel:
    name = "recording"

    def __init__(self, playback: Playback, run: Rehearsed, call: CallRecord | None) -> None:
        self._playback, self._run, self._call = playback, run, call

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        return self._playback.model_answer(self._run, self._call, request)
