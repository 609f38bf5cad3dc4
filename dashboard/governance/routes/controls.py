"""Pauses, spend and the effective spec."""

from decimal import Decimal

from ninja import Router
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from dashboard.core.api.shapes import Body, answers
from dashboard.core.database import in_database
from dashboard.governance import effective, pauses
from dashboard.governance.report import spend_report
from dashboard.governance.templatetags.governance import place
from dashboard.governance.usage import Usage
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest
from harnessweaver.contract.base import Json
from harnessweaver.support.jsonsafe import to_json

router = Router(tags=["Administration"])


class SwitchKey(Body):
    key: str = Field(description="`tenant`, `task:NAME` or `tool:NAME`.")


class NewPause(SwitchKey):
    reason: str = ""


class SwitchView(BaseModel):
    key: str
    paused_at: AwareDatetime | None
    reason: str | None
    held_runs: int


class SwitchList(BaseModel):
    items: list[SwitchView]
    next: None = None


class Spent(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    principal: str | None = Field(description="Null for the whole tenant.")
    usd: Decimal
    tokens: int


class LimitUse(Spent):
    """With what calls in flight have reserved."""

    period: str
    max_usd: Decimal | None
    max_tokens: int | None
    percent: int
    refused_calls: int = Field(description="In the period under way.")
    last_refused_at: AwareDatetime | None
    refusing: str | None = Field(description="Why the latest refused call still would not fit.")


class SpendView(BaseModel):
    today: Spent
    this_month: Spent
    limits: list[LimitUse]
    spenders: list[Spent] = Field(description="The twenty who spent most this month.")


class SettingView(BaseModel):
    path: str
    value: Json
    hidden: bool = Field(description="The value is for superusers, and null here.")
    origin: str | None = Field(description="`file:line`, or null for a default.")
    locked_by: str | None
    bounds: list[str]


class SpecView(BaseModel):
    app: str
    level: str
    profiles: tuple[str, ...]
    settings: list[SettingView]


@router.get("/pauses", response=answers(SwitchList))
async def list_pauses(request: ActorRequest) -> SwitchList:
    """The switches that the caller may work, whether paused or not."""
    return await in_database(_switch_list, request.actor)


@router.post("/pauses", response=answers(SwitchList, 413))
async def pause(request: ActorRequest, body: NewPause) -> SwitchList:
    """Runs wait before their next call. Pausing what is paused changes nothing."""
    await in_database(pauses.pause, request.actor, body.key, body.reason)
    return await in_database(_switch_list, request.actor)


@router.post("/pauses/lift", response=answers(SwitchList, 413))
async def lift_pause(request: ActorRequest, body: SwitchKey) -> SwitchList:
    """The runs that it held go on."""
    await in_database(pauses.lift, request.actor, body.key)
    return await in_database(_switch_list, request.actor)


@router.get("/spend", response=answers(SpendView))
async def get_spend(request: ActorRequest) -> SpendView:
    """Dollars are exact decimals, as text."""
    report = await in_database(spend_report, request.actor)
    return SpendView(
        today=Spent.model_validate(report.today),
        this_month=Spent.model_validate(report.this_month),
        limits=[_limit_use(usage) for usage in report.usages],
        spenders=[Spent.model_validate(total) for total in report.spenders],
    )


@router.get("/apps/{path:app}/spec", response=answers(SpecView))
async def get_effective_spec(request: ActorRequest, app: str) -> SpecView:
    """What governs a new run of the app in this tenant."""
    return await in_database(_spec_view, request.actor, app)


def _switch_list(actor: Actor) -> SwitchList:
    items = [
        SwitchView(
            key=switch.key,
            paused_at=switch.pause.created_at if switch.pause else None,
            reason=switch.pause.reason if switch.pause else None,
            held_runs=switch.held_runs,
        )
        for switch in pauses.switches(actor)
    ]
    return SwitchList(items=items)


def _limit_use(usage: Usage) -> LimitUse:
    return LimitUse(
        **dict(Spent.model_validate(usage)),
        period=usage.limit.period,
        max_usd=usage.limit.max_usd,
        max_tokens=usage.limit.max_tokens,
        percent=usage.percent,
        refused_calls=usage.refusal.calls if usage.refusal else 0,
        last_refused_at=usage.refusal.at if usage.refusal else None,
        refusing=usage.why_refusing,
    )


def _spec_view(actor: Actor, app: str) -> SpecView:
    spec, settings = effective.effective_spec(actor, app), []
    for setting in spec.settings():
        is_shown = effective.may_see_value(actor, setting)
        settings.append(
            SettingView(
                path=setting.path,
                value=to_json(setting.value) if is_shown else None,
                hidden=not is_shown,
                origin=place(setting.origin) if setting.origin else None,
                locked_by=place(setting.locked_by) if setting.locked_by else None,
                bounds=list(map(str, setting.bounds)),
            )
        )
    return SpecView(
        app=app, level=spec.level.level, profiles=spec.profile_versions, settings=settings
    )
