"""The admin's sections, for its sidebar and its first page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.urls import reverse

if TYPE_CHECKING:
    from dashboard.tenancy.actors import ActorRequest


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    url: str
    icon: str
    summary: str = ""


@dataclass(frozen=True, slots=True)
class Entry:
    # The lowest comes first, and so does the group that has it.
    position: int
    title: str
    url_name: str
    icon: str
    summary: str
    # False for a page that someone who manages only some tasks may open too.
    admins_only: bool = True


_groups: dict[Entry, str] = {}


def register(group: str, *entries: Entry) -> None:
    """Call this from an AppConfig's `ready`."""
    _groups.update(dict.fromkeys(entries, group))


def menu(request: "ActorRequest") -> dict[str, list[Section]]:
    """The registered entries in their order, then any other models that are in the admin."""
    actor = request.actor
    groups: dict[str, list[Section]] = {}
    for entry in sorted(_groups, key=lambda each: each.position):
        if actor.is_admin or not entry.admins_only:
            section = Section(entry.title, reverse(entry.url_name), entry.icon, entry.summary)
            groups.setdefault(_groups[entry], []).append(section)
    if not actor.is_admin:
        return groups

    def rows(title: str, model: str, icon: str, summary: str) -> Section:
        return Section(title, reverse(f"admin:{model}_changelist"), icon, summary)

    accounts = get_user_model()._meta.label_lower.replace(".", "_")
    settings = [
        rows("Tenants", "tenancy_tenant", "building", "Names, retention and running caps."),
        rows("Accounts", accounts, "lock", "Passwords, lockouts and superusers."),
    ]
    listed = {section.url for sections in (*groups.values(), settings) for section in sections}
    groups["Records"] += [
        Section(model["name"], model["admin_url"], "file")
        for app in admin.site.get_app_list(request)
        for model in app["models"]
        if model["admin_url"] and model["admin_url"] not in listed
    ]
    if actor.is_superuser:
        return {**groups, "Installation": settings}
    own_tenant = rows("Tenant", "tenancy_tenant", "building", "Its name, and how long runs stay.")
    return {**groups, "Settings": [own_tenant]}
