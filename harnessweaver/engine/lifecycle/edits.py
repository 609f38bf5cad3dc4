"""Checks an approver's edit before it is saved, so that a bad one leaves the request open."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.durable import Claim
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import RunBlocked, ValidationFailed
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.engine.controls.components import Components, Overrides
from harnessweaver.engine.controls.redaction import redact, redactors
from harnessweaver.engine.lifecycle.lifecycle import serving
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.results import require_run
from harnessweaver.engine.tools import governor
from harnessweaver.spec import spec_from_mapping
from harnessweaver.support.jsonsafe import MAX_DEPTH, to_json, too_deep
from harnessweaver.support.schemas import Schema, summarize

if TYPE_CHECKING:
    from harnessweaver.engine.lifecycle.runtime import Runtime


async def checked(
    stored: StoredRequest, arguments: JsonObject, runtime: Runtime | None
) -> tuple[JsonObject, JsonObject]:
    """The edited arguments, and their redacted form. Raises ValidationFailed.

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
    if runtime is None or runtime.app != stored.app:
        guards = redactors(spec_from_mapping({}), Components(Overrides()), ())
        return arguments, await redact(arguments, guards, Envelope.new(tenant=stored.tenant))
    plan = await runtime.plan_for(stored.tenant, stored.task)
    run = Run(runtime, plan, Claim(await require_run(runtime.store, stored.request.run_id), 0))
    call = stored.request.call.model_copy(update={"arguments": arguments})
    with serving(run):
        try:
            await governor.check_rules(run, call, has_backend=True)
        except RunBlocked as block:
            message = f"The edited call would not be allowed: {block.message}"
            raise _refused(message, code=block.details.get("code")) from None
        return arguments, await run.redacted(arguments)


def _refused(message: str, **details: object) -> ValidationFailed:
    return ValidationFailed(message, errors=[{"path": [], "message": message}], **details)
