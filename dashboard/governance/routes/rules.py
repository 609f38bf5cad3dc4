from typing import Any, Literal

from ninja import Router
from pydantic import BaseModel, Field

from dashboard.core.api.shapes import Body, answers
from dashboard.core.database import in_database
from dashboard.governance.builder.drafting import Draft
from dashboard.governance.builder.trying import MOST_REPEATS, DryRun
from dashboard.tenancy.actors import ActorRequest

router = Router(tags=["Profiles"])


class DraftRule(BaseModel):
    section: str = Field(description="`policy.rules` or `tools.totals`.")
    line: int
    sentence: str | None = Field(description="Null if it says more than the rule builder can.")
    published: bool = Field(description="Whether the version in force has it too.")


class DraftRuleList(BaseModel):
    items: list[DraftRule]
    next: None = None


class SampleCall(Body):
    tool: str
    args: dict[str, Any] = {}
    repeats: int = Field(0, ge=0, le=MOST_REPEATS, description="How often it was just made.")


class WouldAsk(BaseModel):
    source: str
    reason: str
    role: str | None
    quorum: int
    stage: int | None


class SampleVerdict(BaseModel):
    app: str
    task: str | None
    decision: Literal["allow", "require_approval", "block"]
    reason: str = Field(description="Why it would be blocked.")
    approvers: list[WouldAsk]


class SampleVerdictList(BaseModel):
    items: list[SampleVerdict]
    next: None = None


@router.get("/profiles/tenant/rules", response=answers(DraftRuleList))
async def list_draft_rules(request: ActorRequest) -> DraftRuleList:
    """The rules and totals of the tenant's draft, as sentences."""
    items = [
        DraftRule(
            section=".".join(entry.section),
            line=entry.lines.start,
            sentence=entry.sentence,
            published=entry.is_published,
        )
        for entry in (await in_database(Draft, request.actor)).entries
    ]
    return DraftRuleList(items=items)


@router.post("/profiles/tenant/try", response=answers(SampleVerdictList, 409, 413))
async def try_draft(request: ActorRequest, body: SampleCall) -> SampleVerdictList:
    """What would become of one call under the draft, in each app that has the tool."""
    dry_run = await in_database(DryRun, request.actor, body.tool)
    items = [
        SampleVerdict(
            app=each.app,
            task=each.task,
            decision=each.decision,
            reason=each.reason,
            approvers=[WouldAsk.model_validate(r, from_attributes=True) for r in each.requirements],
        )
        for each in await dry_run.verdicts(body.args, body.repeats)
    ]
    return SampleVerdictList(items=items)
