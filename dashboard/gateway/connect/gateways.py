"""The gateways that someone may connect an agent to, and what each offers them."""

from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote

from asgiref.sync import async_to_sync

from dashboard.gateway import answers
from dashboard.gateway.exchange import PREFIX
from dashboard.gateway.model_door.arrivals import DIALECTS
from dashboard.gateway.model_door.catalogue import model_names
from dashboard.gateway.runner import GatewayRunner
from dashboard.runs.tasks import ServedTask, served_tasks
from dashboard.tenancy.access import Action, Actor, allows, require
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.errors import NotFound, SpecError
from harnessweaver.providers.chatapi.model import ChatModel
from harnessweaver.spec.model.manifest import ToolManifest


@dataclass(frozen=True, slots=True)
class Gateway:
    """A gateway task as it stands for one tenant."""

    app: str
    task: str
    # Its doors are under this, which has no slash at its end.
    address: str
    # What the tool doors serve.
    tools: list[ToolManifest]
    # The paths under v1/ that the app's provider answers. Empty if it has none.
    apis: list[str]
    # The name to ask the model door for, if the app lists one.
    model: str | None
    # How long a tool door may keep a client waiting.
    tool_hold: timedelta
    # A call of one of `tools` that passed both doors would be governed at each.
    governs_twice: bool


def gateway_tasks(actor: Actor) -> list[ServedTask]:
    """An administrator makes the keys, so they get every gateway, even with no grant of run."""
    return [
        task
        for task in served_tasks()
        if task.is_gateway and (actor.is_admin or allows(actor, Action.RUN, task.name))
    ]


def gateway_task(actor: Actor, app: str, task: str) -> ServedTask:
    served = next((each for each in served_tasks(task, app) if each.is_gateway), None)
    if served is None:
        raise NotFound("No served app has a gateway of that name.")
    if not actor.is_admin:
        require(actor, Action.RUN, task)
    return served


def address_of(site: str, app: str, task: str) -> str:
    return f"{site}{PREFIX}{quote(app)}/{quote(task, safe='')}"


def describe(actor: Actor, served: ServedTask, site: str) -> Gateway:
    """Raises SpecError if the app doesn't load under the tenant's profiles."""
    plan = async_to_sync(served.runtime.plan_for)(actor.tenant, served.name)
    if not isinstance(runner := plan.runner, GatewayRunner):
        raise NotFound("This tenant's profiles give that task a runner that is no gateway.")
    tools = [plan.spec.manifests[tool.name] for tool in answers.tools_served(plan, actor.tenant)]
    return Gateway(
        app=served.app,
        task=served.name,
        address=address_of(site, served.app, served.name),
        tools=tools,
        apis=_apis(plan),
        model=next(iter(model_names(plan)), None),
        tool_hold=max(runner.hold or answers.HOLD, answers.HOLD),
        governs_twice=bool(tools) and not runner.passes_served_tools,
    )


def _apis(plan: Plan) -> list[str]:
    try:
        model = plan.model
    except SpecError:
        return []
    return [
        api
        for api, dialect in DIALECTS.items()
        if not isinstance(model, ChatModel) or dialect in model.dialects
    ]
