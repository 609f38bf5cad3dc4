from datetime import timedelta
from decimal import Decimal
from typing import Literal

from ninja import Query, Router
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from dashboard.core.api.shapes import answers
from dashboard.core.database import in_database
from dashboard.governance.totals import TotalReport, total_reports
from dashboard.tenancy.actors import ActorRequest
from harnessweaver.contract.base import format_duration

router = Router(tags=["Administration"])


class TotalFilter(BaseModel):
    q: str = Field("", description="A whole `by` value, or part of a label.")
    limit: int = Field(50, ge=1, le=1_000, description="How many `uses` each total lists.")


class TotalUseView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    label: str = Field(description="The `by` value, masked if it is personal data.")
    fingerprint: str
    used: Decimal
    unconfirmed: Decimal = Field(description="The part that is under way or of unknown outcome.")
    currency: str | None
    calls: int
    latest_run_id: str
    latest_at: AwareDatetime


class TotalView(BaseModel):
    source: str
    id: str | None
    apps: list[str]
    tools: tuple[str, ...]
    sum: str
    by: str | None
    per: str
    zone: str
    max: Decimal
    over: Literal["block", "require_approval"]
    approver_role: str | None
    since: AwareDatetime = Field(description="Calls from this moment on count.")
    values: int = Field(description="How many `by` values have any use.")
    is_partial: bool = Field(description="Only the latest 10,000 calls' values are among them.")
    uses: list[TotalUseView] = Field(description="Fullest first.")


class TotalList(BaseModel):
    items: list[TotalView]


@router.get("/totals", response=answers(TotalList))
async def list_totals(request: ActorRequest, wanted: Query[TotalFilter]) -> TotalList:
    """Each running total of the served apps, with its use. Amounts are exact decimals, as text."""
    reports = await in_database(total_reports, request.actor, wanted.q, wanted.limit)
    return TotalList(items=list(map(_view, reports)))


def _view(report: TotalReport) -> TotalView:
    total, per = report.total, report.total.rules.per
    return TotalView(
        **total.rules.model_dump(include={*TotalView.model_fields} - {"per", "tools"}),
        source=total.source,
        apps=report.apps,
        tools=total.tools,
        per=format_duration(per) if isinstance(per, timedelta) else per,
        since=report.since,
        values=report.values,
        is_partial=report.is_partial,
        uses=[TotalUseView.model_validate(use) for use in report.uses],
    )
