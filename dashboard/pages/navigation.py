"""The sidebar's links."""

from dataclasses import dataclass

from django.conf import settings
from django.urls import NoReverseMatch, reverse

from dashboard.tenancy.access import Actor


@dataclass(frozen=True, slots=True)
class Section:
    url_name: str
    title: str
    icon: str
    starts_group: bool = False
    admins_only: bool = False


@dataclass(frozen=True, slots=True)
class Link:
    section: Section
    url: str
    is_current: bool


SECTIONS = (
    Section("home", "Overview", "overview"),
    Section("inbox", "Inbox", "inbox"),
    Section("tasks", "Tasks", "play"),
    Section("runs", "Runs", "runs"),
    # Only `harnessweaver demo` has this page.
    Section("ledger", "Ledger", "coin"),
    Section("escalations", "Escalations", "flag"),
    Section("evals", "Evals", "evals", starts_group=True),
    Section("catalogue", "Catalogue", "book"),
    Section("audit", "Audit", "audit", admins_only=True),
    Section("admin:index", "Admin", "settings", admins_only=True),
)


def _own_sections() -> list[Section]:
    return [
        Section(url_name, title, "play", starts_group=position == 0)
        for position, (url_name, title) in enumerate(settings.HARNESSWEAVER_LINKS.items())
    ]


def links(actor: Actor, path: str) -> list[Link]:
    """A project's own URLs may leave a section out, and then it has no link."""
    found = []
    for section in (*SECTIONS, *_own_sections()):
        if section.admins_only and not actor.is_admin:
            continue
        try:
            url = reverse(section.url_name)
        except NoReverseMatch:
            continue
        is_current = path == url if section.url_name == "home" else path.startswith(url)
        found.append(Link(section, url, is_current))
    return found
