from typing import Literal

from ninja import Query, Router, Status
from pydantic import AwareDatetime, BaseModel, Field

from dashboard.core.api.rows import Deleted, Page, RowPaging, page_of
from dashboard.core.api.shapes import Body, answers
from dashboard.core.database import in_database
from dashboard.tenancy.actors import ActorRequest
from dashboard.triggers import services
from dashboard.triggers.models import Firing, Trigger
from harnessweaver.contract.base import Json

router = Router(tags=["Triggers"])


class TriggerChange(Body):
    """What is left out stays as it is."""

    name: str = ""
    task: str = ""
    app: str = Field("", description="Needed only where several apps have the task.")
    principal: str = Field("", description="Whom its runs act for.")
    paused: bool = False
    cron: str = Field("", description="For a schedule: five fields, such as `0 9 * * MON-FRI`.")
    zone: str = Field("UTC", description="For a schedule: such as `Europe/London`.")
    input: Json = Field(None, description="For a schedule: the input of each run.")
    scheme: Literal["standard", "github", "stripe"] = "standard"
    secret: str = Field("", min_length=1, description="For a webhook: the sender's own secret.")
    filter: str = Field("", description="For a webhook: a CEL condition on `body`.")
    mapping: str = Field("", description="For a webhook: CEL that makes the input from `body`.")
    per_minute: int = Field(300, description="For a webhook: the most runs that it starts.")


class NewTrigger(TriggerChange):
    """A schedule needs `cron`. A webhook that is given no `secret` gets a new one."""

    kind: Literal["schedule", "webhook"]
    task: str
    principal: str = Field(description="Whom its runs act for.")


class FiringView(BaseModel):
    at: AwareDatetime
    # Not Firing.Outcome, which would replace the approvals' Outcome in the OpenAPI document.
    outcome: Literal["started", "skipped", "filtered", "failed"]
    reason: str
    run_id: str | None
    run_status: str | None


class TriggerView(BaseModel):
    """The fields of the other kind are null."""

    id: str
    kind: Trigger.Kind
    name: str
    app: str
    task: str
    principal: str
    paused: bool
    created_at: AwareDatetime
    obstacle: str | None = Field(description="What would keep it from starting a run now.")
    firings: list[FiringView] = Field(description="The latest that didn't fail, newest first.")
    failures: list[FiringView]
    cron: str | None = None
    zone: str | None = None
    input: Json = None
    in_words: str | None = None
    next_times: list[AwareDatetime] | None = None
    path: str | None = Field(None, description="Where deliveries are posted.")
    scheme: Trigger.Scheme | None = None
    filter: str | None = None
    mapping: str | None = None
    per_minute: int | None = None


class MadeTrigger(TriggerView):
    secret: str | None = Field(description="A webhook's. It is never shown again.")


@router.get("/triggers", response=answers(Page[TriggerView]))
async def list_triggers(request: ActorRequest, paging: Query[RowPaging]) -> Page[TriggerView]:
    return await page_of(services.managed_triggers(request.actor), paging, _view)


@router.post("/triggers", response=answers(MadeTrigger, 413, status=201))
async def add_trigger(request: ActorRequest, body: NewTrigger) -> Status[MadeTrigger]:
    """It starts one task as one principal, whose grants are checked each time."""
    fields = body.model_dump(exclude_unset=True, exclude={"kind"})
    trigger = await in_database(services.create_trigger, request.actor, body.kind, fields)
    view = await in_database(_view, trigger)
    return Status(201, MadeTrigger(**dict(view), secret=trigger.secret or None))


@router.get("/triggers/{trigger_id}", response=answers(TriggerView))
async def get_trigger(request: ActorRequest, trigger_id: str) -> TriggerView:
    return await in_database(lambda: _view(services.find_trigger(request.actor, trigger_id)))


@router.post("/triggers/{trigger_id}", response=answers(TriggerView, 413))
async def change_trigger(
    request: ActorRequest, trigger_id: str, body: TriggerChange
) -> TriggerView:
    """Send `paused` to pause or resume it, and `secret` to replace a webhook's."""
    fields = body.model_dump(exclude_unset=True)
    trigger = await in_database(services.change_trigger, request.actor, trigger_id, fields)
    return await in_database(_view, trigger)


@router.post("/triggers/{trigger_id}/delete", response=answers(Deleted))
async def delete_trigger(request: ActorRequest, trigger_id: str) -> Deleted:
    """Its runs stay, and go on."""
    await in_database(services.delete_trigger, request.actor, trigger_id)
    return Deleted()


def _view(trigger: Trigger) -> TriggerView:
    names = ("kind", "name", "app", "task", "paused", "created_at")
    fields = {name: getattr(trigger, name) for name in (*names, *services.FIELDS_OF[trigger.kind])}
    fields.pop("secret", None)
    if trigger.is_schedule:
        fields["in_words"] = trigger.schedule.in_words
        fields["next_times"] = [] if trigger.paused else trigger.schedule.next_three(trigger.now())
    else:
        fields["path"] = trigger.path
    latest = services.latest_of(trigger)
    return TriggerView(
        id=trigger.public_id,
        principal=trigger.principal.name,
        obstacle=services.obstacle_to(trigger),
        firings=list(map(_firing_view, latest.firings)),
        failures=list(map(_firing_view, latest.failures)),
        **fields,
    )


def _firing_view(firing: Firing) -> FiringView:
    status = firing.run.status if firing.run else None
    return FiringView.model_validate(vars(firing) | {"run_status": status})
