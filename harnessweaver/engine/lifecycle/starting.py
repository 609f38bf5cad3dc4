"""A new run: its input, its envelope and budget, and what it inherits from a parent."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import FIRST_FENCE, Claim, DuplicateRun, StoredRun
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.envelope import (
    Budget,
    Envelope,
    Labels,
    Principal,
    as_principal,
    new_run_id,
)
from harnessweaver.contract.errors import IdempotencyConflict, RunBlocked, ValidationFailed
from harnessweaver.contract.runs import RunRecord
from harnessweaver.contract.threads import THREAD_HOLD
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.lifecycle import threads
from harnessweaver.engine.run.host import Host
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.meter import tighter
from harnessweaver.engine.state.progress import Progress
from harnessweaver.support.jsonsafe import MAX_DEPTH, clean_text, digest_of, to_json, too_deep
from harnessweaver.support.withheld import Withheld

MAX_NESTED_RUNS = 16
MAX_NAME_CHARS = 255


@dataclass(frozen=True, slots=True)
class Start:
    """What a caller asks for."""

    task: str | None
    input: Any = None
    principal: Principal | str = "anonymous"
    tenant: str = "default"
    idempotency_key: str | None = None
    budget: Budget | Mapping[str, Any] | None = None
    attributes: Mapping[str, Any] | None = None
    thread: str | None = None
    end_user: str | None = None
    trigger: str | None = None
    # What is known of the input before the run has read anything.
    labels: Labels | None = None

    def __post_init__(self) -> None:
        _check_name("thread", self.thread)
        _check_name("end_user", self.end_user)


def _check_name(field: str, name: object) -> None:
    """A name is refused rather than cleaned, because cleaning could make two names one."""
    is_text = isinstance(name, str) and 0 < len(name) <= MAX_NAME_CHARS
    if name is not None and not (is_text and clean_text(str(name)) == name):
        message = (
            f"{field} must be text of 1 to {MAX_NAME_CHARS} characters, without a NUL or a lone "
            "surrogate. Leave it out if there is none."
        )
        raise ValidationFailed(message, errors=[{"path": [field], "message": message}])


async def new_run(
    host: Host,
    start: Start,
    *,
    parent: Run | None = None,
    run_id: str | None = None,
    resumable: bool = True,
    checks_input: bool = True,
) -> Run:
    """Nothing is stored yet: the run is created by its first commit."""
    tenant = parent.env.tenant if parent else start.tenant
    plan = await host.plan_for(tenant, start.task)
    value, withheld = _accepted(plan, start.input) if checks_input else (to_json(start.input), [])
    budget = plan.budget if start.budget is None else plan.spec.run_budget(start.task, start.budget)
    inherited: dict[str, Any] = {"principal": as_principal(start.principal)}
    inherited["labels"] = start.labels or Labels()
    progress = Progress(withheld_input=tuple(to_json(withheld)))
    if parent is not None:
        budget, inherited = tighter(budget, _left_of(parent)), _inherited_from(parent)
        progress.depth = parent.state.progress.depth + 1
        progress.inherit(parent.state.progress.restrictions, parent.state.progress.quotable_ids)
    if budget.deadline is not None:
        progress.seconds_left = budget.deadline.total_seconds()
    inherited["attributes"] = inherited.get("attributes", {}) | to_json(start.attributes or {})
    envelope = Envelope(
        run_id=run_id or new_run_id(),
        tenant=tenant,
        task=start.task,
        task_version=plan.task.version,
        budget=budget,
        idempotency_key=start.idempotency_key,
        thread=start.thread,
        trigger=start.trigger,
        end_user=_end_user_of(start, parent),
        **inherited,
    )
    if start.thread is not None:
        progress.thread_mode = threads.mode_of(plan, envelope).value
    now = host.clock.now()
    record = RunRecord(
        run_id=envelope.run_id,
        tenant=tenant,
        task=start.task,
        status=RunStatus.RUNNING,
        envelope=envelope,
        input=value,
        created_at=now,
        updated_at=now,
    )
    asked_for = [host.app, value, *withheld]
    stored = StoredRun(
        record,
        app=host.app,
        spec_digest=plan.spec.digest,
        resumable=resumable,
        input_digest="" if start.idempotency_key is None else digest_of(asked_for),
        progress=progress.dump(),
        profiles=plan.spec.profile_versions,
    )
    run = Run(host, plan, Claim(stored, FIRST_FENCE), is_new=True)
    if parent is not None:
        run.state.is_driven_by_parent, run.state.meter.parent = True, parent.state.meter
        run.opener = parent.opener
    return run


async def create(run: Run, status: RunStatus) -> str:
    """Store a new run now. Returns its id, or that of the run that has its idempotency key."""
    queued = status == RunStatus.PENDING
    if queued:
        run.timeline.event("status", status)
    hold = THREAD_HOLD if run.state.progress.is_in_order else None
    try:
        await run.writer.commit(status, release=queued, hold=hold)
    except DuplicateRun as duplicate:
        owner_id = str(duplicate.details["run_id"])
        owner = await run.host.store.load_run(owner_id)
        if owner is not None and not _is_the_same_request(owner, run.state.stored):
            # One message for both causes, so that it reveals nothing of another's run.
            raise IdempotencyConflict(
                "This idempotency key was already used with a different input, principal, thread "
                "or end user. Use a new key for a new request."
            ) from None
        return owner_id
    return run.id


def _is_the_same_request(first: StoredRun, again: StoredRun) -> bool:
    old, new = first.record.envelope, again.record.envelope
    same_caller = (old.principal.id, old.end_user) == (new.principal.id, new.end_user)
    return (
        same_caller and old.thread == new.thread and first.input_digest in ("", again.input_digest)
    )


def _accepted(plan: Plan, value: Any) -> tuple[Json, list[Withheld]]:
    if too_deep(value):
        message = f"The input is nested more than {MAX_DEPTH} levels deep. Flatten it."
        raise ValidationFailed(message, errors=[{"path": [], "message": message}])
    return (to_json(value), []) if plan.input_type is None else plan.input_type.accept(value)


def _end_user_of(start: Start, parent: Run | None) -> str | None:
    """A child acts for whom its parent acts for, as it has its parent's principal."""
    inherited = parent.env.end_user if parent else None
    if inherited and start.end_user not in (None, inherited):
        # Ignoring the name would put one person's words into another's thread and memory.
        message = "A run that acts for one end user can't start a run for another."
        raise ValidationFailed(message, errors=[{"path": ["end_user"], "message": message}])
    return inherited or start.end_user


def _left_of(parent: Run) -> Budget:
    deadline: timedelta | None = parent.env.remaining()
    return parent.state.meter.remaining().model_copy(update={"deadline": deadline})


def _inherited_from(parent: Run) -> dict[str, Any]:
    if parent.state.progress.depth >= MAX_NESTED_RUNS:
        message = f"Runs are nested more than {MAX_NESTED_RUNS} deep. Does a task start itself?"
        raise RunBlocked(message, code="max_depth")
    env = parent.env
    return {
        "parent_run_id": env.run_id,
        "principal": env.principal,
        "labels": env.labels,
        "attributes": env.attributes,
    }
