from datetime import datetime

from django.utils import timezone
from ninja import Router
from pydantic import BaseModel

from dashboard.core.api.shapes import answers
from dashboard.core.database import in_database
from dashboard.core.pages.zones import zone_named
from dashboard.core.periods import Within
from dashboard.overview.catalogue import AppEntry, read_catalogue
from dashboard.overview.periods import Period, period_up_to
from dashboard.overview.services import Overview, read_overview
from dashboard.tenancy.actors import ActorRequest
from harnessweaver.errors import ValidationFailed

router = Router(tags=["Overview"])


class Catalogue(BaseModel):
    items: list[AppEntry]
    next: None = None


@router.get("/overview", response=answers(Overview))
async def get_overview(request: ActorRequest, within: Within = "7d", zone: str = "UTC") -> Overview:
    """The runs that the caller may see, added up by the hours or days of `zone`."""
    now = timezone.now()
    return await in_database(read_overview, request.actor, period_in(zone, within, now), now)


@router.get("/catalogue", response=answers(Catalogue))
async def get_catalogue(request: ActorRequest) -> Catalogue:
    """The served apps' tasks, tools and plugins, with the controls that this tenant is under."""
    return Catalogue(items=await in_database(read_catalogue, request.actor))


def period_in(zone: str, within: Within, now: datetime) -> Period:
    if (found := zone_named(zone)) is None:
        problem = {"path": ["zone"], "message": "must be a name such as Europe/Paris"}
        raise ValidationFailed("There is no such time zone.", errors=[problem])
    return period_up_to(now, within, found)
