"""The people who answer requests. They read the ledger and the code, and tell the truth."""

from collections import Counter

import harnessweaver as hw
from harnessweaver.contract.requests import StoredRequest
from tests.never_twice.programs import Case, Node, edited
from tests.never_twice.world import Payment, World

LEAD = hw.Principal(id="lead", roles=("lead",))
_MOST_RETRIES = 3


class People:
    def __init__(self, case: Case, world: World) -> None:
        self._case, self._world = case, world
        self._retries = 0
        self.answers: Counter[str] = Counter()
        # Whether a request showed a write that was made before with another drawn value.
        self.saw_a_value_change = False
        # Whether one showed a new write that the code must finish before it asks for an earlier
        # one. No runtime can tell that from a changed write, so the question is needed.
        self.saw_a_write_moved_ahead = False

    def read(self, stored: StoredRequest, code: Node) -> None:
        request = stored.request
        for earlier in request.earlier_calls if request.kind == "diverged" else ():
            names = (_arguments(call)["ref"] for call in (request.call, earlier))
            self.saw_a_write_moved_ahead |= code.orders(*names)

    def version_to_restore(self, stored: StoredRequest, code: Node) -> int | None:
        """The version to roll to first, if the deployed one has changed an earlier write."""
        for call in stored.request.earlier_calls if stored.request.kind == "diverged" else ():
            if _is_outdated(call, code):
                versions = enumerate(self._case.versions)
                return next(n for n, version in versions if _is_current(call, version))
        return None

    def answer(self, stored: StoredRequest, *, may_be_separate: bool = True) -> dict:
        """The arguments for `approve`."""
        request = stored.request
        if request.kind == "approval":
            answer = self._approve(request)
        elif request.kind == "unknown_outcome":
            answer = {"decision": "not_happened" if stored.outlives_run else "retry"}
            if self._world.has_seen(stored.idempotency_key):
                answer = {"decision": "happened", "result": request.call.arguments["ref"]}
        else:
            answer = {"decision": self._compare(request, may_be_separate)}
        self.answers[f"{request.kind} answered with {answer['decision']}"] += 1
        earlier = request.earlier_calls if request.kind == "diverged" else ()
        shown = " beside ".join(str(_arguments(call)) for call in (request.call, *earlier))
        self._world.tell(f"{request.kind} of {shown}: {answer['decision']}")
        return {"approver": LEAD, **answer}

    def _approve(self, request: hw.ApprovalRequest) -> dict:
        payment = Payment.of(request.call)
        match self._case.fates.get(payment.ref):
            case "reject":
                return {"decision": "reject"}
            case "edit":
                usd = edited(payment.usd)
                self._world.approved[request.approval_id] = payment._replace(usd=usd)
                return {"decision": "edit", "edited_args": request.call.arguments | {"usd": usd}}
        self._world.approved[request.approval_id] = payment
        return {"decision": "approve"}

    def _compare(self, request: hw.ApprovalRequest, may_be_separate: bool) -> str:
        new, dice = _arguments(request.call), self._world.dice("divergence")
        earlier = [_arguments(call) for call in request.earlier_calls]
        amounts = {each["usd"] for each in earlier if each["ref"] == new["ref"]}
        if not may_be_separate or amounts - {new["usd"], edited(new["usd"])}:
            return "retry" if dice.random() < 0.85 else "stop"
        drawn = {(each["ref"], each["note"]) for each in (new, *earlier) if "note" in each}
        nodes = (node for version in self._case.versions for node in version.walk())
        unnamed = {node.id: node.name for node in nodes if node.draws == "unnamed_uuid"}
        # Branches that draw without a name may get each other's values, which changes a write.
        has_changed = len(unnamed) > 1 and any(ref in unnamed.values() for ref, _ in drawn)
        # One that a deploy has moved to where another branch was may get a new value.
        is_redrawn = sum(ref == new["ref"] for ref, _ in drawn) > 1
        has_changed |= is_redrawn and new["ref"] in unnamed.values()
        self.saw_a_value_change |= has_changed
        self._retries += 1
        if self._retries <= _MOST_RETRIES and (has_changed or dice.random() < 0.3):
            return "retry"
        return "stop" if has_changed else "continue"


def _arguments(call: hw.ToolCall) -> dict:
    """A child run's are its input."""
    return call.arguments.get("input", call.arguments)


def _is_current(call: hw.ToolCall, code: Node) -> bool:
    arguments = _arguments(call)
    usd = code.amounts().get(arguments["ref"])
    return usd is not None and arguments["usd"] in (usd, edited(usd))


def _is_outdated(call: hw.ToolCall, code: Node) -> bool:
    return _arguments(call)["ref"] in code.amounts() and not _is_current(call, code)
