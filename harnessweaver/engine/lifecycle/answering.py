"""Takes a person's answer, in a process that may or may not have the run's app."""

from contextlib import suppress
from datetime import datetime
from functools import partial

from harnessweaver.contract.approvals import ApprovalDecision
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.durable import Claim, DurableStore, KeepsFingerprintKey
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import HarnessError, RunBlocked, ValidationFailed
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.engine.controls.components import Components, Overrides
from harnessweaver.engine.controls.masks import mask_arguments
from harnessweaver.engine.controls.redaction import redact, redactors
from harnessweaver.engine.lifecycle.services import serving
from harnessweaver.engine.run.host import Host
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.results import require_run
from harnessweaver.engine.tools import gate
from harnessweaver.engine.tools.totals import CallTotals
from harnessweaver.engine.waits.answers import save_answer
from harnessweaver.spec import spec_from_mapping
from harnessweaver.support.jsonsafe import MAX_DEPTH, as_text, changed_keys, to_json, too_deep
from harnessweaver.support.masking import new_key
from harnessweaver.support.placeholders import NUMBERED
from harnessweaver.support.schemas import Schema, summarize

# A reference stays in the audit trail for good.
_MAX_REFERENCE = 2_000


async def answer_request(
    store: DurableStore,
    run_id: str,
    decision: ApprovalDecision,
    *,
    now: datetime,
    runtime: Host | None = None,
    separate_duties: bool = False,
) -> StoredRequest:
    """Save an answer, and queue the run if that settles the request."""
    check = partial(checked_content, store, runtime)
    saved, _ = await save_answer(
        store, run_id, decision, now=now, check_content=check, separate_duties=separate_duties
    )
    return saved


async def checked_content(
    store: DurableStore, runtime: Host | None, stored: StoredRequest, decision: ApprovalDecision
) -> JsonObject:
    """The fields of a vote that hold its edit or its result, and what stays on record of them."""
    own = runtime if runtime is not None and runtime.app == stored.app else None

    async def get_key() -> str:
        if own is not None:
            return await own.fingerprint_key()
        return (
            await store.fingerprint_key() if isinstance(store, KeepsFingerprintKey) else new_key()
        )

    if decision.edited_args is None:
        given = {"result": to_json(decision.result)}
        redacted = await _redacted_for(own, stored, given)
        kept = await mask_arguments(given, redacted, stored.tenant, get_key)
        return {"reference": _shortened(as_text((kept.arguments if kept else given)["result"]))}
    arguments, redacted = await _checked_edit(own, stored, decision.edited_args)
    return {
        "edited_args": arguments,
        "redacted_args": redacted,
        "masked": await mask_arguments(arguments, redacted, stored.tenant, get_key),
        "changed": changed_keys(
            stored.request.call.arguments if stored.request.call else {}, arguments
        ),
    }


def _shortened(text: str) -> str:
    return (
        text if len(text) <= _MAX_REFERENCE else f"{text[:_MAX_REFERENCE]}\N{HORIZONTAL ELLIPSIS}"
    )


async def _redacted_for(runtime: Host | None, stored: StoredRequest, value: JsonObject) -> Json:
    """By the task's guards, or by the built-in ones where the app or the task isn't at hand."""
    guards = None
    if runtime is not None:
        with suppress(HarnessError):
            guards = (await runtime.plan_for(stored.tenant, stored.task)).redactors
    guards = guards or redactors(spec_from_mapping({}), Components(Overrides()), ())
    return await redact(value, guards, Envelope.new(tenant=stored.tenant))


async def _checked_edit(
    runtime: Host | None, stored: StoredRequest, arguments: JsonObject
) -> tuple[JsonObject, JsonObject]:
    """The edited arguments, and their redacted form. A bad edit leaves the request open.

    Without the app only the schema can be checked here. Either way, the whole governor sees the
    arguments again just before the call.
    """
    if stored.request.call is None:
        raise _refused("An answer can be approved or rejected, but not edited.")
    if too_deep(arguments):
        raise _refused(f"The arguments are nested more than {MAX_DEPTH} levels deep.")
    arguments = to_json(arguments)
    if errors := Schema(stored.input_schema or {}).errors(arguments):
        message = f"The edited arguments don't fit the tool's schema: {summarize(errors)}"
        raise ValidationFailed(message, errors=errors, code="schema_invalid")
    if runtime is None:
        return arguments, await _redacted_for(None, stored, _concealed(stored, arguments))
    plan = await runtime.plan_for(stored.tenant, stored.task)
    run = Run(runtime, plan, Claim(await require_run(runtime.store, stored.request.run_id), 0))
    call = stored.request.call.model_copy(update={"arguments": arguments})
    with serving(run):
        try:
            assessment = await gate.check_rules(run, call, has_backend=True)
            await CallTotals(run, key="").read(assessment.tool, call)
        except RunBlocked as block:
            message = f"The edited call would not be allowed: {block.message}"
            raise _refused(message, code=block.details.get("code")) from None
        return arguments, await run.controls.redacted(_concealed(stored, arguments))


def _concealed(stored: StoredRequest, edited: JsonObject) -> JsonObject:
    """The run's placeholders aren't at hand here, but the request shows where they stood."""
    proposed = stored.request.call.arguments if stored.request.call else {}
    concealed = dict(edited)
    for name, shown in (stored.redacted_args or {}).items():
        if name in edited and (found := NUMBERED.fullmatch(str(shown))):
            concealed[name] = shown if edited[name] == proposed.get(name) else f"[{found[1]}]"
    return concealed


def _refused(message: str, **details: object) -> ValidationFailed:
    return ValidationFailed(message, errors=[{"path": [], "message": message}], **details)
