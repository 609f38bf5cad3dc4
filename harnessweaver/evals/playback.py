"""Answers a run's outside calls from a recording, and says where the recording can't."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from harnessweaver.contract.approvals import ApprovalDecision
from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.envelope import Envelope, Principal
from harnessweaver.contract.errors import HarnessError, InternalError, ProviderError, ToolError
from harnessweaver.contract.guards import GuardResult
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.ports import Memory, ModelProvider
from harnessweaver.contract.requests import RequestStatus, StoredRequest, Vote
from harnessweaver.contract.runs import RunResult
from harnessweaver.engine.controls.guarding import Guard
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.slot import Slot
from harnessweaver.engine.state import recording
from harnessweaver.engine.state.journal import enclosing_slot
from harnessweaver.engine.tools.invocation import Invocation
from harnessweaver.engine.waits.answers import CLOSES_AS

NOT_RECORDED = "not_recorded"
_NAMES = {"context": "context fetch", "memory": "memory call", "child": "child run"}


class Playback:
    """A Rehearsal for one run. An entry with an empty digest answers whatever is at its place."""

    def __init__(self, journal: Sequence[JournalEntry]) -> None:
        self._entries = {entry.place: entry for entry in journal}
        self._at: defaultdict[tuple[str, str], deque[JournalEntry]] = defaultdict(deque)
        for entry in journal:
            place = entry.value["place"] if entry.kind == "guard" else entry.place.partition(":")[0]
            kind = "answer" if entry.kind in ("approval", "expired") else entry.kind
            self._at[kind, place].append(entry)
        self._asides: defaultdict[str, deque[JournalEntry]] = defaultdict(deque)
        for entry in journal:
            if entry.kind == "aside":
                self._asides[entry.digest].append(entry)
        self._errors = {e.value["place"]: e.value["error"] for e in journal if e.kind == "failure"}
        self._errors |= {entry.place: entry.value for entry in journal if entry.kind == "error"}
        self._guard_entries = [entry.value for entry in journal if entry.kind == "guard"]
        self._seal: Json = next(
            (e.value for e in reversed(journal) if e.kind == recording.SEAL), {}
        )
        for (kind, place), answers in self._at.items():
            # Where answers were heard apart, the call's result is what middleware made of them.
            if kind == "model" and len(answers) > 1 and answers[-1].place == place:
                answers.pop()
        self.model_answers = sum(len(each) for key, each in self._at.items() if key[0] == "model")
        self.model_answers_used = 0
        self.changed_requests = 0
        self.missing_tool_results = 0
        self.gaps: list[str] = []

    def _gap(self, run: Run, what: str) -> HarnessError:
        message = f"The recording has no {what}."
        self.gaps.append(message)
        return run.stop(InternalError(message, code=NOT_RECORDED))

    def _failure_or_gap(self, run: Run, place: str, what: str) -> HarnessError:
        """A provider that failed fails again. What a control did is for the controls to decide."""
        error = self._errors.get(place, {})
        if error.get("code") == "provider_error":
            details = error.get("details", {}) | {"retryable": False}
            return ProviderError(error["message"], **details)
        return self._gap(run, what)

    def model(self, run: Run, place: str | None) -> ModelProvider:
        return _RecordedModel(self, run, place)

    def model_answer(self, run: Run, place: str | None, request: ModelRequest) -> ModelResponse:
        if place is None:
            answers = self._asides[recording.question_digest(request)] or self._asides[""]
            if not answers:
                raise self._gap(run, "answer to what a guard or routing stage now asks the model")
            # A question that is asked more often than it was gets its last answer again.
            entry = answers.popleft() if len(answers) > 1 or not answers[0].digest else answers[0]
        elif answers := self._at["model", place]:
            entry = answers.popleft()
            self.model_answers_used += 1
            self.changed_requests += entry.digest not in ("", enclosing_slot.get().digest)
        else:
            raise self._failure_or_gap(run, place, f"model answer for step {place}")
        return ModelResponse.model_validate(entry.value)

    def tool_output(self, invocation: Invocation) -> Json:
        slot, call = invocation.slot, invocation.call
        if not self.has_result(invocation):
            self.missing_tool_results += 1
            raise self._gap(slot.run, f"result of {call.name} with these arguments")
        result = self._entries[slot.place].value
        if result.get("is_error"):
            # The run is told the exception's type, so this one goes by the same name.
            told = result.get("output")
            name = str(told.get("error")) if isinstance(told, dict) else "ToolError"
            raise type(name, (ToolError,), {})("The tool failed in the recorded run.")
        return result.get("output")

    def has_result(self, invocation: Invocation) -> bool:
        slot = invocation.slot
        entry = self._entries.get(slot.place)
        if entry is None or entry.digest not in ("", slot.digest):
            return False
        if entry.kind == "error":
            # A guard kept the result out of the journal, and will say so again.
            return bool(self._at["guard", slot.place])
        return entry.kind == "tool" and self._ran_with(entry.value, invocation)

    @staticmethod
    def _ran_with(result: Json, invocation: Invocation) -> bool:
        never_ran = result.get("is_error") and "reason" in (result.get("output") or {})
        return not never_ran and ("edited_args" in result) == invocation.edited

    def recall(self, slot: Slot, kind: str) -> Json:
        entry = self._entries.get(slot.place)
        if entry is None or entry.kind != kind or entry.digest not in ("", slot.digest):
            what = f"answer to the {_NAMES.get(kind, kind)} at step {slot.place}"
            raise self._failure_or_gap(slot.run, slot.place, what)
        return entry.value

    def memory(self, run: Run) -> Memory:
        raise self._gap(run, "memory of its own")

    def proposal(self, place: str, guard: Guard) -> GuardResult | None:
        for entry in self._at["guard", place]:
            if (entry.value["stage"], entry.value["guard"]) == (guard.stage, guard.fingerprint):
                return GuardResult.model_validate(entry.value["proposal"])
        return None

    def blind_spots(self, plan: Plan) -> Iterator[str]:
        """Guards that have changed at a stage where the recording holds altered text."""
        before = {tuple(each) for each in self._seal.get("guards", ())}
        for fired in self._guard_entries:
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
        asked, answers = (
            self._entries.get(f"{stored.place}:asked"),
            self._at["answer", stored.place],
        )
        if asked is None or not answers:
            return None
        # A role or quorum that is new was never put to anyone.
        if stored.round == 0 and not all(
            any(
                demand.role in (None, role) and demand.quorum <= quorum
                for role, quorum in asked.value
            )
            for demand in stored.demands
        ):
            return None
        entry, now = answers.popleft(), stored.request.requested_at
        changes = {"revision": stored.revision + 1, "resolved_at": now}
        if entry.kind == "expired":
            return stored.model_copy(update={**changes, "status": RequestStatus.EXPIRED})
        decision = ApprovalDecision.model_validate(entry.value)
        if decision.decision not in CLOSES_AS:
            return None
        roles = tuple(demand.role for demand in stored.demands if demand.role)
        fields = decision.model_dump(include={"approver", "decision", "edited_args", "reason"})
        last = Vote.model_validate({**fields, "at": now, "counts_as": roles})
        others = (
            max(each.quorum for each in stored.demands) - 1 if last.decision == "approve" else 0
        )
        votes = [last.model_copy(update={"approver": Principal(id=f"#{n}")}) for n in range(others)]
        changes |= {"status": CLOSES_AS[decision.decision], "votes": (*votes, last)}
        return stored.model_copy(update=changes)


class _RecordedModel:
    name = "recording"

    def __init__(self, playback: Playback, run: Run, place: str | None) -> None:
        self._playback, self._run, self._place = playback, run, place

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        return self._playback.model_answer(self._run, self._place, request)
