"""The overview, for its page and the API alike. It holds only what the actor may know."""

from datetime import UTC, datetime, time, timedelta

from pydantic import BaseModel, Field

from dashboard.governance import models as governance
from dashboard.governance.refusals import with_refusals
from dashboard.governance.usage import Usage, read_usage, utc_day
from dashboard.jobs.health import worker_health
from dashboard.overview.activity import Block, Figures, read_activity
from dashboard.overview.periods import Period
from dashboard.tenancy.access import Action, Actor, allows

_MOST_LIMITS = 4


class Limit(BaseModel):
    """The amounts are null where they would tell of runs that the caller may not see."""

    period: governance.Period
    since: datetime
    principal: str | None = Field(description="Null for the whole tenant.")
    percent: int
    is_near: bool
    is_refusing: bool = Field(description="The latest call that it refused still would not fit.")
    used_usd: float | None = None
    max_usd: float | None = None
    used_tokens: int | None = None
    max_tokens: int | None = None


class Process(BaseModel):
    name: str
    apps: list[str]
    running: int
    capacity: int


class Workers(BaseModel):
    alive: int
    queued: int = Field(description="This tenant's runs that wait for a worker.")
    longest_wait_seconds: float
    unserved_apps: list[str]
    processes: list[Process] = Field(description="They serve every tenant: for superusers only.")

    @property
    def longest_wait(self) -> timedelta:
        return timedelta(seconds=self.longest_wait_seconds)


class Overview(BaseModel):
    zone: str
    total: Figures
    buckets: list[Figures]
    blocks: list[Block] = Field(description="The most frequent, in order.")
    limits: list[Limit] = Field(description="The spend limits that are nearest to being reached.")
    workers: Workers


def read_overview(actor: Actor, period: Period, now: datetime) -> Overview:
    activity = read_activity(actor, period)
    usages = read_usage(actor.tenant, now, principal=None if actor.is_admin else actor.id)
    usages = with_refusals(usages, now)
    return Overview(
        zone=str(period.zone),
        total=activity.total,
        buckets=activity.buckets,
        blocks=activity.blocks,
        limits=[_limit(actor, usage, now) for usage in usages[:_MOST_LIMITS]],
        workers=_workers(actor),
    )


def _limit(actor: Actor, usage: Usage, now: datetime) -> Limit:
    period = governance.Period(usage.limit.period)
    amounts = {
        "used_usd": usage.usd,
        "max_usd": usage.limit.max_usd,
        "used_tokens": usage.tokens,
        "max_tokens": usage.limit.max_tokens,
    }
    may_know = usage.principal == actor.id or actor.is_admin or allows(actor, Action.VIEW, None)
    return Limit.model_validate(
        {
            "period": period,
            "since": datetime.combine(period.start(utc_day(now)), time(), UTC),
            "principal": usage.principal,
            "percent": usage.percent,
            "is_near": usage.is_near,
            "is_refusing": usage.is_refusing,
            **(amounts if may_know else {}),
        }
    )


def _workers(actor: Actor) -> Workers:
    health = worker_health(actor.tenant)
    named = health.workers if actor.is_superuser else ()
    return Workers(
        alive=len(health.workers),
        queued=health.queued,
        longest_wait_seconds=health.longest_wait.total_seconds(),
        unserved_apps=health.unserved_apps,
        processes=[Process.model_validate(worker, from_attributes=True) for worker in named],
    )
