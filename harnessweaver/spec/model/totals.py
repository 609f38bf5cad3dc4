"""A running total: a limit on what a tenant's calls may add up to in a period."""

from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from harnessweaver.contract.base import Duration, parse_duration
from harnessweaver.contract.stages import NamesApprovers, Stages

CalendarPeriod = Literal["day", "month"]


def _parse_period(value: Any) -> Any:
    if value in ("day", "month"):
        return value
    try:
        duration = parse_duration(value)
    except ValueError:
        raise ValueError(
            f"{value!r} is not a period. Write day, month, or a duration such as 24h or 90d"
        ) from None
    if not duration:
        raise ValueError(f"{value!r} is not a period: it has no length")
    return duration


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f"{name!r} is not a time zone. Write it as Europe/Berlin or America/New_York"
        ) from None
    return name


def _number_as_source(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


class Total(NamesApprovers):
    """`sum` and `by` are CEL expressions over the variables of a policy rule."""

    id: str | None = None
    # What one call adds. Left at 1, the total counts calls.
    sum: Annotated[
        str, BeforeValidator(_number_as_source), WithJsonSchema({"type": ["string", "number"]})
    ] = "1"
    # Each value of it has a total of its own. Without it, the tenant has one.
    by: str | None = None
    per: Annotated[CalendarPeriod | Duration, BeforeValidator(_parse_period)]
    # Where a `day` or a `month` begins at midnight.
    zone: Annotated[str, AfterValidator(_check_zone)] = "UTC"
    max: Decimal = Field(ge=0, lt=Decimal("1e30"))
    over: Literal["block", "require_approval"] = "block"
    approver_role: str | None = None
    quorum: int | None = Field(default=None, ge=1)
    stages: Stages = ()
    # Said ahead of the figures when a call goes over.
    reason: str | None = None

    @model_validator(mode="after")
    def _refuse_idle_settings(self) -> Self:
        if self.zone != "UTC" and isinstance(self.per, timedelta):
            raise ValueError(
                "a zone applies to `per: day` and `per: month`, and a duration slides. "
                "Remove the zone, or change `per`"
            )
        names_people = self.approver_role or self.quorum or self.stages
        if "over" not in self.model_fields_set and names_people:
            raise ValueError(
                "this total blocks a call that goes over, so nobody would be asked. "
                "Add `over: require_approval`"
            )
        return self

    @property
    def counts_calls(self) -> bool:
        return self.sum.strip() == "1"


class SharedTotal(Total):
    """A total under `tools.totals`, to which the calls of all its `tools` add."""

    tools: tuple[str, ...] = Field(min_length=1)
