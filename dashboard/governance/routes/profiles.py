from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Literal

from ninja import Router, Status
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from dashboard.core.api.shapes import Body, answers
from dashboard.core.database import in_database
from dashboard.governance import profiles
from dashboard.governance.checks import review_of
from dashboard.governance.comparison import compare
from dashboard.governance.models import Profile
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest
from harnessweaver.errors import SpecError, ValidationFailed
from harnessweaver.support.problems import Problem, problems_in

router = Router(tags=["Profiles"])


class VersionView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    version: str
    text: str
    note: str
    published_at: AwareDatetime


class Mistake(BaseModel):
    message: str
    file: str | None
    line: int | None
    key: str | None


class Draft(BaseModel):
    text: str
    revision: int
    problems: list[Mistake] = Field(description="What would keep it from being published.")
    warnings: list[Mistake] = Field(description="What will have no effect, or may be a mistake.")


class ProfileSummary(BaseModel):
    name: str
    kind: str
    version: str | None = Field(description="The latest that is published.")
    editable: bool


class ProfileView(ProfileSummary):
    draft: Draft | None = Field(description="Null unless the caller may edit it.")
    versions: list[VersionView]


class ProfileList(BaseModel):
    items: list[ProfileSummary]
    next: None = None


class ComparedLine(BaseModel):
    change: Literal["same", "removed", "added"]
    old_number: int | None
    new_number: int | None
    text: str


class Comparison(BaseModel):
    lines: list[ComparedLine]


class NewProfile(Body):
    name: str


class Revised(Body):
    revision: int = Field(ge=0, description="The draft's, when the caller last read it.")


class NewDraft(Revised):
    text: str = Field(max_length=profiles.LONGEST_DRAFT)


class Version(Body):
    version: str = Field(max_length=profiles.LONGEST_VERSION)


class Publication(Revised, Version):
    note: str = Field("", max_length=profiles.LONGEST_NOTE)


@router.get("/profiles", response=answers(ProfileList))
async def list_profiles(request: ActorRequest) -> ProfileList:
    """The baseline, the tenant's own profile and the shared ones."""
    actor = request.actor
    items = await in_database(lambda: [_summary(actor, p) for p in profiles.profiles_for(actor)])
    return ProfileList(items=items)


@router.post("/profiles", response=answers(ProfileView, 413, status=201))
async def add_profile(request: ActorRequest, body: NewProfile) -> Status[ProfileView]:
    """A shared profile. This takes a superuser's session: no key has those powers."""
    await in_database(profiles.add_shared_profile, request.actor, body.name)
    return Status(201, await in_database(_view, request.actor, body.name))


@router.get("/profiles/{name}", response=answers(ProfileView))
async def get_profile(request: ActorRequest, name: str) -> ProfileView:
    return await in_database(_view, request.actor, name)


@router.post("/profiles/{name}/draft", response=answers(ProfileView, 413))
async def save_draft(request: ActorRequest, name: str, body: NewDraft) -> ProfileView:
    """Keeps any text, and lists its problems. A draft governs nothing."""
    await in_database(profiles.save_draft, request.actor, name, body.text, revision=body.revision)
    return await in_database(_view, request.actor, name)


@router.post("/profiles/{name}/publish", response=answers(VersionView, 413, status=201))
async def publish_draft(request: ActorRequest, name: str, body: Publication) -> Status[VersionView]:
    """Refused, with `details.problems`, if the draft has any or an app would not load."""
    with _as_the_callers_mistake():
        published = await in_database(profiles.publish, request.actor, name, **dict(body))
    return Status(201, VersionView.model_validate(published))


@router.post("/profiles/{name}/roll-back", response=answers(VersionView, 413, status=201))
async def roll_back(request: ActorRequest, name: str, body: Version) -> Status[VersionView]:
    """Publishes that version's text again, under the next patch number."""
    with _as_the_callers_mistake():
        published = await in_database(profiles.roll_back, request.actor, name, body.version)
    return Status(201, VersionView.model_validate(published))


@router.get("/profiles/{name}/changes", response=answers(Comparison))
async def compare_versions(request: ActorRequest, name: str, old: str, new: str) -> Comparison:
    def read() -> Comparison:
        profile = profiles.find_profile(request.actor, name)
        lines = compare(*(profiles.find_version(profile, version).text for version in (old, new)))
        return Comparison(lines=[ComparedLine(**line._asdict()) for line in lines])

    return await in_database(read)


@contextmanager
def _as_the_callers_mistake() -> Iterator[None]:
    """Elsewhere a SpecError means that the server can't work."""
    try:
        yield
    except SpecError as error:
        problems = [dict(_mistake(problem)) for problem in problems_in(error)]
        raise ValidationFailed(error.message, problems=problems) from None


def _mistake(problem: Problem) -> Mistake:
    return Mistake.model_validate(asdict(problem))


def _summary(actor: Actor, profile: Profile) -> ProfileSummary:
    latest = profile.latest()
    return ProfileSummary(
        name=profile.name,
        kind=profile.kind,
        version=latest.version if latest else None,
        editable=profiles.may_edit(actor, profile),
    )


def _view(actor: Actor, name: str) -> ProfileView:
    profile, draft = profiles.find_profile(actor, name), None
    if profiles.may_edit(actor, profile):
        found = review_of(profiles.draft_version(profile))
        draft = Draft(
            text=profile.draft,
            revision=profile.revision,
            problems=list(map(_mistake, found.problems)),
            warnings=list(map(_mistake, found.warnings)),
        )
    versions = [VersionView.model_validate(version) for version in profile.history()]
    return ProfileView(**dict(_summary(actor, profile)), draft=draft, versions=versions)
