"""The shapes that API routes share: request bodies, paging and declared responses."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from dashboard.core.api.problems import Problem

_USUAL_REFUSALS = {401, 403, 404, 422, 429, 503}


class Body(BaseModel):
    """A misspelt key is refused, rather than quietly ignored."""

    model_config = ConfigDict(extra="forbid")


class Paging(BaseModel):
    cursor: str | None = Field(None, description="The `next` of the page before.")
    limit: int = Field(50, ge=1, le=200)


def answers(body: Any, *refusals: int, status: int = 200) -> dict[int, Any]:
    """A route's `response`: its body, and its own refusals beside those that any route has."""
    return {status: body} | dict.fromkeys(sorted(_USUAL_REFUSALS.union(refusals)), Problem)
