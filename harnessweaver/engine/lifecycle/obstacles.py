"""Whether the call of an open request could still be made, under the code that is loaded now."""

from harnessweaver.contract.durable import Claim
from harnessweaver.contract.errors import NotFound, RunBlocked, SpecError
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.lifecycle.services import serving
from harnessweaver.engine.run.host import Host
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.results import require_run
from harnessweaver.engine.tools import gate
from harnessweaver.engine.tools.schema_changes import why_not_covered


async def obstacle_to(host: Host, stored: StoredRequest) -> str | None:
    """What would stop the run if this request were approved now. It calls and stores nothing.

    It asks the governor's first four steps. It doesn't run the task's code or its middleware.
    """
    request = stored.request
    if not stored.is_open or request.kind != "approval":
        return None
    try:
        plan = await host.plan_for(stored.tenant, stored.task)
    except (NotFound, SpecError) as error:
        return error.message
    if (call := request.call) is None:
        return None
    if getattr(plan.runner, "calls_only_listed_tools", False) and call.name not in plan.task.tools:
        return f"The task {plan.name} no longer lists the tool {call.name}."
    tool = plan.tools.get(call.name)
    if tool is not None and (why := why_not_covered(tool, stored.input_schema, call.arguments)):
        return why
    run = Run(host, plan, Claim(await require_run(host.store, request.run_id), 0))
    # As if the caller held a known tool, so that no server of it is contacted.
    has_backend = tool is not None or not _had_manifest(stored, call.name)
    with serving(run):
        try:
            await gate.check_rules(run, call, has_backend=has_backend, described_as=request.tool)
        except RunBlocked as block:
            return block.message
    return None


def _had_manifest(stored: StoredRequest, name: str) -> bool:
    """A tool that a runner brings itself needs none, and is stored with these blanks."""
    blank = Tool.without_manifest(name).offer
    return (stored.description, stored.input_schema) != (blank.description, blank.input_schema)
