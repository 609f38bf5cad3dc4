"""Lists of the rows that administrators keep, oldest first."""

from collections.abc import Callable
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet
from pydantic import BaseModel, Field

from dashboard.core.database import in_database

Row = TypeVar("Row", bound=Model)
View = TypeVar("View", bound=BaseModel)


class RowPaging(BaseModel):
    cursor: int = Field(0, ge=0, description="The `next` of the page before.")
    limit: int = Field(50, ge=1, le=200)


class Page(BaseModel, Generic[View]):
    items: list[View]
    next: str | None


class Deleted(BaseModel):
    deleted: bool = True


async def page_of(
    rows: QuerySet[Row], paging: RowPaging, view: Callable[[Row], View]
) -> Page[View]:
    def read() -> Page[View]:
        found = list(rows.filter(pk__gt=paging.cursor).order_by("pk")[: paging.limit + 1])
        shown = found[: paging.limit]
        following = str(shown[-1].pk) if len(found) > len(shown) else None
        return Page(items=list(map(view, shown)), next=following)

    return await in_database(read)
