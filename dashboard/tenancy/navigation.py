"""The sidebar's links. Each app registers its own."""

from collections.abc import Callable
from dataclasses import dataclass

from django.conf import settings
from django.urls import NoReverseMatch, reverse

from dashboard.tenancy.access import Actor


@dataclass(frozen=True, slots=True)
class Section:
    # The lowest comes first.
    position: int
    url_name: str
    title: str
    icon: str
    starts_group: bool = False
    shown_to: Callable[[Actor], bool] = lambda actor: True
    # Gives the number that is shown beside the title.
    count: Callable[[Actor], int] | None = None


@dataclass(frozen=True, slots=True)
class Link:
    section: Section
    url: str
    is_current: bool
    count: int | None


_sections: set[Section] = set()


def register(*sections: Section) -> None:
    """Call this from an AppConfig's `ready`."""
    _sections.update(sections)


def _own_sections() -> list[Section]:
    return [
        Section(position, url_name, title, "play", starts_group=position == 0)
        for position, (url_name, title) in enumerate(settings.HARNESSWEAVER_LINKS.items())
    ]


def links(actor: Actor, path: str) -> list[Link]:
    """A project's own URLs may leave a section out, and then it has no link."""
    found = []
    for section in (*sorted(_sections, key=lambda each: each.position), *_own_sections()):
        if not section.shown_to(actor):
            continue
        try:
            url = reverse(section.url_name)
        except NoReverseMatch:
            continue
        is_current = path == url if section.url_name == "home" else path.startswith(url)
        found.append(
            Link(section, url, is_current, section.count(actor) if section.count else None)
        )
    return found
